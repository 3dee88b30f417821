"""Small tools that count their calls, for tests of the runtime."""

import sys
import threading
import time

import orkas_lab as ol

LOOK = ol.Call("look", {"key": 1})
PAY = ol.Call("pay", {"amount": 5})


class Shop:
    def __init__(self):
        self.looked, self.paid = [], []

    @ol.tool(effect="read")
    def look(self, key: int) -> dict:
        """Look up a record."""
        self.looked.append(key)
        return {"key": key, "paid": sum(self.paid)}

    @ol.tool(effect="write")
    def pay(self, amount: int) -> str:
        """Pay money."""
        self.paid.append(amount)
        return f"paid {amount}"

    def agent(self, *script, **settings):
        return ol.Agent(ol.ScriptedModel(script), [self.look, self.pay], **settings)


def agent_with(tool, *script, **settings):
    return ol.Agent(ol.ScriptedModel(script), [tool], **settings)


def transitions(run):
    return [event.payload["to"] for event in run.events if event.event_type == "StateChanged"]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return value


def main_thread_waits():
    """Whether the test has got as far as blocking, which is where it expects an interrupt."""
    return sys._current_frames()[threading.main_thread().ident].f_code is threading.Condition.wait.__code__
