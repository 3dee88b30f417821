"""The contract of a bus, and what comes of messages that arrive twice or make no sense."""

import pytest

import orkas_lab as ol
from orkas_lab.connectors.message import Message
from orkas_lab.team.bus import Table, Transaction
from tests.shop import eventually
from tests.team.parts import PATIENCE, agent, clerk, on_redis, relay

COUNTS = Table("counts", int)


def send(bus, queue, *payloads):
    messages = [Message.new("note", payload, source="a", destination="b") for payload in payloads]
    bus.transact(lambda transaction: [transaction.send(queue, message) for message in messages])


def payloads(deliveries):
    return [Message.decode(delivery.body).payload for delivery in deliveries]


def test_a_message_is_taken_once_in_order_and_stays_until_acknowledged(make_team):
    bus = make_team(agent("a"))._bus
    send(bus, "later", 4, 5)
    send(bus, "first", 1, 2, 3)
    queues = ["first", "empty", "later"]
    taken = bus.take(queues, 4)
    assert (payloads(taken), payloads(bus.take(queues, 4)), bus.take(queues, 4)) == ([1, 2, 3, 4], [5], [])
    bus.acknowledge(taken[0])
    again = bus.reclaim(queues, 10, {(taken[1].queue, taken[1].receipt)})
    assert (sorted(payloads(again)), {delivery.again for delivery in again}) == ([3, 4, 5], {True})


def test_a_transaction_changes_nothing_if_what_it_read_has_changed(make_team):
    bus = make_team(agent("a"))._bus
    stale = Transaction(bus)
    stale.put(COUNTS, "n", (stale.get(COUNTS, "n") or 0) + 1)
    stale.send("queue", Message.new("note", source="a", destination="b"))
    bus.transact(lambda transaction: transaction.put(COUNTS, "n", 10))
    assert (bus.commit(stale), bus.entries(COUNTS), bus.take(["queue"], 1)) == (False, {"n": 10}, [])


def test_teams_with_other_names_do_not_meet(make_team):
    one, other = make_team(agent("a", "one")), make_team(agent("a", "other"), name="other")
    assert [team.run("a", "go").output for team in (one, other, one)] == ["one", "other", "one"]


def test_every_message_may_come_twice(make_team, monkeypatch):
    send_once = Transaction.send
    monkeypatch.setattr(Transaction, "send", lambda *arguments: [send_once(*arguments) for _ in range(2)])
    booked = []
    agents = relay("lead", "middle"), relay("middle", "clerk"), clerk(booked), agent("auditor", "seen")
    team = make_team(*agents, exclusive="clerk", subscriptions={"auditor": "TaskCompleted"})
    runs = [team.submit("lead", str(n), grant=["book"]) for n in range(5)]
    team.wait(timeout=PATIENCE)
    assert ([run.output for run in runs], sorted(booked)) == ([f"booked {n}" for n in range(5)], list("01234"))
    assert len(team.runs()) == 5 * 6


@on_redis
def test_every_reply_from_redis_may_be_lost(make_team, monkeypatch):
    """The link then sends the command again."""
    from orkas_lab.team.redis_link import RedisLink

    booked, call = [], RedisLink._call
    team = make_team(relay("lead", "clerk"), clerk(booked), exclusive="clerk")
    monkeypatch.setattr(RedisLink, "_call", lambda link, send: [call(link, send), call(link, send)][1])
    runs = [team.submit("lead", str(n), grant=["book"]) for n in range(2)]
    team.wait(timeout=PATIENCE)
    assert ([run.output for run in runs], sorted(booked)) == (["booked 0", "booked 1"], ["0", "1"])
    assert all(run.store.read(run.id) == run.events for run in team.runs())


def test_a_message_that_makes_no_sense_is_set_aside_and_work_goes_on(make_team):
    team = make_team(agent("a", "done"))
    team._bus.transact(lambda transaction: transaction.sent.append(("agent.a.commands:high", b"\xff{nonsense")))
    send(team._bus, "agent.a.commands:high", "for no run")
    assert team.run("a", "go").output == "done"
    for letter in eventually(lambda: len(team.dead_letters) == 2 and team.dead_letters):
        assert letter.run_id is None
        team.discard(letter)
    assert team.dead_letters == []


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ([], "--appendonly yes --appendfsync always"),
        (["--appendonly", "yes"], 'needs "appendfsync always"'),
        (["--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"], "--maxmemory-policy noeviction"),
    ],
)
def test_a_redis_that_could_forget_is_refused(start_redis, settings, complaint):
    with start_redis(settings) as server, pytest.raises(ol.JournalError, match=complaint):
        ol.Team([agent("a")], bus=server.url, trust_persistence=True)


def test_a_redis_that_hides_its_settings_needs_the_users_word(start_redis):
    with start_redis(["--rename-command", "CONFIG", ""]) as server:
        with pytest.raises(ol.JournalError, match="trust_persistence=True"):
            ol.Team([agent("a")], bus=server.url)
        with ol.Team([agent("a", "done")], bus=server.url, trust_persistence=True) as team:
            assert team.run("a", "go").output == "done"


def test_a_password_is_never_shown(start_redis, tmp_path):
    with start_redis(["--requirepass", "right-horse", "--appendonly", "yes", "--appendfsync", "always"]) as server:
        assert "horse" not in repr(ol.Team([agent("a")], bus=f"unix://:right-horse@{server.socket}"))
        for url, complaint in (server.socket, "refused the login"), (tmp_path / "none", "does not answer"):
            with pytest.raises(ol.JournalError, match=complaint) as raised:
                ol.Team([agent("a")], bus=f"unix://:wrong-horse@{url}")
            assert "horse" not in str(raised.value)
