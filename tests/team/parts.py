"""Small pieces from which the tests build teams."""

import pytest

import orkas_lab as ol

PATIENCE = 60
on_redis = pytest.mark.parametrize("where", ["redis"], indirect=True)


def agent(name, *script, **options):
    return ol.Agent(ol.ScriptedModel(script), name=name, **options)


def ask(colleague, task="do it"):
    return ol.Call("delegate", {"agent": colleague, "task": task})


def task_of(prompt):
    return prompt.messages[0].content


def last_said(prompt):
    return prompt.messages[-1].content


def relay(name, colleague, **options):
    """Passes its task on, and answers with what comes back."""
    return agent(name, lambda prompt: ask(colleague, task_of(prompt)), last_said, **options)


def clerk(booked, name="clerk", grant=("book",)):
    """Books its task, which is a write."""

    @ol.tool(effect="write")
    def book(entry: str) -> str:
        booked.append(entry)
        return f"booked {entry}"

    script = lambda prompt: ol.Call("book", {"entry": task_of(prompt)}), last_said
    return agent(name, *script, tools=[book], grant=grant)


def children(team, run):
    return [team.find(call.child) for step in run.steps for call in step.calls if call.child]
