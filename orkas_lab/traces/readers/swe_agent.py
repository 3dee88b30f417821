"""SWE-agent's .traj files."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from orkas_lab.journal.values import Call, Message
from orkas_lab.traces.fields import Json, content_id, count_of, dig, number_of, object_of, objects_of, parsed, text_of
from orkas_lab.traces.messages import content_text, read_message, role_named
from orkas_lab.traces.readers.base import Reader
from orkas_lab.traces.readers.mini_swe_agent import describe_exit
from orkas_lab.traces.recording import Recording


class SweAgent(Reader):
    @staticmethod
    def matches(document: Any) -> bool:
        steps = dig(document, "trajectory")
        return type(steps) is list and ("action" in object_of(steps[0]) if steps else "history" in document)

    def read(self, document: Json) -> Iterable[Recording]:
        steps, history = objects_of(document["trajectory"]), objects_of(document.get("history"))
        config = object_of(parsed(document.get("replay_config")))
        task_id = text_of(dig(config, "problem_statement", "id")) or self.path.name.partition(".traj")[0]
        recording = Recording(content_id(task_id, steps), "swe-agent", flags_errors=False)
        run = recording.run
        run.task_id, run.agent, run.model = task_id, "swe-agent", text_of(dig(config, "agent", "model", "name"))
        for item in takewhile(lambda item: item.get("is_demo") or role_named(item.get("role")) != "assistant", history):
            for message in read_message(item):
                recording.say(message)
            if role_named(item.get("role")) == "user" and not item.get("is_demo"):
                run.task = content_text(item.get("content"))
        typed = {
            text_of(item.get("action")): read_message(item)[0].calls
            for item in history
            if role_named(item.get("role")) == "assistant" and item.get("tool_calls")
        }
        for step in steps:
            _add(recording, step, typed)
        describe_exit(recording, object_of(document.get("info")))
        totals = object_of(dig(document, "info", "model_stats"))
        run.model_calls = count_of(totals.get("api_calls"))
        run.input_tokens = count_of(totals.get("tokens_sent")) or None
        run.output_tokens = count_of(totals.get("tokens_received")) or None
        yield recording.finish()


def _add(recording: Recording, step: Json, typed: dict[str | None, tuple[Call, ...]]) -> None:
    """A step is one action. Without function calling, that is a command whose first word names the tool."""
    action = text_of(step.get("action")) or ""
    calls = typed.get(action) or (Call(next(iter(action.split(None, 1)), "none"), {"command": action.strip()}),)
    thought = text_of(step.get("thought") or step.get("response")) or ""
    recording.decide(Message("assistant", thought, calls[:1]), recording.span("model", "model"))
    call = recording.calls[-1][0]
    call.result, call.status = text_of(step.get("observation")) or "", None
    call.seconds = number_of(step.get("execution_time"))
