import gc
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

import orkas_lab as ol
from orkas_lab.journal import database
from tests.shop import LOOK, PAY, agent_with, eventually


def edited_copy(source, statement):
    shutil.copy(source, "edited.db")
    with closing(sqlite3.connect("edited.db", isolation_level=None)) as db:
        db.execute(statement)
    return Path("edited.db")


def test_one_file_holds_everything_once_no_run_is_active(shop):
    agent = shop.agent(LOOK, "Done")
    runs = [agent.run("One"), agent.start("Two")]
    runs.append(runs[0].fork(1, go=None))
    runs[0].note(1, "Look here")
    shutil.copy(agent.journal.path, "copy.db")
    copies = ol.Journal("copy.db").runs()
    assert [(run.events, run.notes) for run in copies] == [(run.events, run.notes) for run in runs]


def test_files_are_for_their_owner_only(shop):
    shop.agent("Done").run("Go").export(".orkas/run.jsonl")
    assert {path.stat().st_mode & 0o077 for path in [Path(".orkas"), *Path(".orkas").iterdir()]} == {0}


def test_reading_a_missing_journal_creates_nothing():
    assert ol.Journal("none.db").runs() == []
    with pytest.raises(ol.JournalError, match="no journal at"):
        ol.Journal("none.db").run("abc")
    with pytest.raises(ol.JournalError, match="has no runs"):
        ol.last_run()
    assert not any(Path().iterdir())


def test_last_run_finds_a_journal_with_another_name(shop):
    shop.agent("First").run("Go")
    run = shop.agent("Second", journal="mine.db").run("Go")
    assert ol.last_run().id == run.id


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("PRAGMA user_version=99", "format version 99.*Upgrade"),
        ("PRAGMA application_id=1", "no journal"),
        ("UPDATE commits SET events = CAST(replace(events, 'Go', 'No') AS BLOB) WHERE key = (1 << 32)", "checksum"),
        ("DELETE FROM commits WHERE key = (1 << 32)", "missing"),
        ("DELETE FROM definitions", "missing"),
    ],
)
def test_a_damaged_or_newer_journal_is_named_and_left_alone(shop, statement, complaint):
    agent = shop.agent(LOOK, "Done")
    run = agent.run("Go")
    path = edited_copy(agent.journal.path, statement)
    before = path.read_bytes()
    with pytest.raises(ol.JournalError, match=complaint):
        ol.Journal(path).run(run.id)
    assert path.read_bytes() == before


def test_another_kind_of_file_is_not_overwritten(shop):
    Path("notes.txt").write_text("My notes. " * 100)
    with pytest.raises(ol.JournalError, match="no journal"):
        shop.agent("Done", journal="notes.txt").run("Go")
    assert Path("notes.txt").read_text() == "My notes. " * 100


def test_a_deleted_journal_is_made_again(shop):
    agent = shop.agent("Done")
    first = agent.run("Go")
    shutil.rmtree(".orkas")
    second = agent.run("Go")
    assert ([run.id for run in ol.Journal().runs()], first.output) == ([second.id], "Done")


def test_a_superseded_owner_cannot_append(shop):
    run = shop.agent("Done").start("Go")
    store, claim = run.store, run.store.claim(run.id)
    with closing(sqlite3.connect(store.path, isolation_level=None)) as db:
        db.execute("UPDATE runs SET owner = 'other 1/0/host'")
    with pytest.raises(ol.RunBusyError, match="taken over"):
        store.append(claim, [replace(run.events[-1], position=claim.position)])
    store.release(claim)


def test_a_journal_grows_linearly_and_reads_back_from_any_position():
    tool = ol.tool(lambda n: os.urandom(500).hex(), name="noise", effect="read")
    sizes = []
    for steps in (200, 2000):
        script = [ol.Call("noise", {"n": n}) for n in range(steps)]
        run = agent_with(tool, *script, instructions="Long. " * 5000, max_steps=steps, journal=f"{steps}.db").run("Go")
        sizes.append(Path(f"{steps}.db").stat().st_size / steps)
    assert sizes[1] < min(sizes[0], 1000)
    events = run.events
    assert all(run.store.read(run.id, start) == events[start:] for start in (0, 1, 777, len(events) - 1, len(events)))


def test_the_first_format_still_opens():
    shutil.copy(Path(__file__).with_name("format-1.db"), "old.db")
    run, fork = ol.Journal("old.db").runs()
    assert (run.outcome, len(run.steps), run.steps[3].calls[0].arguments["amount"]) == ("finished", 5, 86.5)
    assert (fork.parent.id, fork.pending[0].arguments["amount"], run.notes[0].label) == (run.id, 39, "wrong amount")
    assert len(run.prompt_at(5).messages) == 10


def test_damaged_table_definitions_are_named_as_damage(shop, tmp_path):
    shop.agent("Done", journal="runs.db").run("Go")
    damaged = (tmp_path / "runs.db").read_bytes().replace(b"CREATE TABLE runs", b"CREATE \xff\xfe\xfd\xfc\xfb runs")
    (tmp_path / "damaged.db").write_bytes(damaged)
    with pytest.raises(ol.JournalError, match="is damaged"):
        ol.Journal("damaged.db").runs()
    assert (tmp_path / "damaged.db").read_bytes() == damaged


@pytest.fixture
def burst(shop, monkeypatch):
    """An agent whose runs all count as following each other closely."""
    monkeypatch.setattr(database, "BURST_SECONDS", 600)
    agent = shop.agent(LOOK, "Done", journal="runs.db")
    yield agent
    agent.store.close_if_idle()


def test_each_run_of_a_burst_is_in_the_one_file(burst):
    ids = []
    for number in range(5):
        ids.append(burst.run("Go").id)
        shutil.copy("runs.db", f"{number}.db")
        assert [(run.id, run.output) for run in ol.Journal(f"{number}.db").runs()] == [(id, "Done") for id in ids]


def test_a_backup_put_in_place_during_a_burst_gets_nothing_of_the_file_it_replaced(burst):
    first = burst.run("One")
    shutil.copy("runs.db", "backup.db")
    burst.run("Two")
    assert Path("runs.db-wal").stat().st_size
    Path("backup.db").replace("runs.db")
    last = burst.run("Three")
    assert [run.id for run in ol.Journal("runs.db").runs()] == [first.id, last.id]


def test_the_wal_is_emptied_after_a_burst(shop):
    agent = shop.agent(LOOK, "Done", journal="runs.db")
    for _ in range(20):
        agent.run("Go")
    assert eventually(lambda: not Path("runs.db-wal").stat().st_size)


@pytest.mark.parametrize("restored", ["smaller", "larger"])
def test_a_backup_copied_over_an_open_journal_is_written_on_whole(restored):
    noise = ol.tool(lambda: os.urandom(1000).hex(), name="noise", effect="read")
    agent, other = (agent_with(noise, ol.Call("noise"), "Done", journal=name) for name in ("runs.db", "backup.db"))
    kept = [other.run("Kept").id for _ in range(5 if restored == "smaller" else 40)]
    for _ in range(20):
        agent.run("Junk")
    shutil.copy("backup.db", "runs.db")
    kept.append(agent.run("New").id)
    shutil.copy("runs.db", "after.db")
    assert [(run.id, run.output) for run in ol.Journal("after.db").runs()] == [(id, "Done") for id in kept]
    with closing(sqlite3.connect("after.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize(("then", "paid"), [([PAY, "Done"], [5]), (["Done"], [])])
def test_a_journal_that_is_moved_during_a_run_takes_the_run_with_it(shop, then, paid):
    move = ol.tool(lambda: Path("runs.db").rename("moved.db"), name="move")
    agent = ol.Agent(ol.ScriptedModel([ol.Call("move"), *then]), [move, shop.pay], grant=["pay"], journal="runs.db")
    with pytest.raises(ol.JournalError, match="moved, replaced or deleted during the run"):
        agent.run("Go")
    assert shop.paid == []
    [run] = ol.Journal("moved.db").runs(agent)
    assert (run.resume().output, shop.paid) == ("Done", paid)


def test_a_journal_that_is_deleted_during_a_run_lets_no_write_go_unrecorded(shop):
    delete = ol.tool(lambda: shutil.rmtree(".orkas"), name="delete")
    agent = ol.Agent(ol.ScriptedModel([ol.Call("delete"), PAY, "Done"]), [delete, shop.pay], grant=["pay"])
    with pytest.raises(ol.JournalError, match="deleted during the run"):
        agent.run("Go")
    assert (shop.paid, shop.agent("Again").run("Go").output) == ([], "Again")


def test_a_run_that_is_ahead_of_its_restored_journal_says_so(shop):
    run = shop.agent("One", "Two", "Three", journal="runs.db").run("Go")
    shutil.copy("runs.db", "backup.db")
    run.send("More")
    shutil.copy("backup.db", "runs.db")
    with pytest.raises(ol.JournalError, match="older copy"):
        run.send("Again")
    assert ol.Journal("runs.db").run(run.id, run.agent).send("Again").output == "Two"


@pytest.mark.parametrize("further", [1, 2])
def test_a_run_whose_restored_journal_has_gone_on_otherwise_says_so(further):
    run = ol.Agent(ol.ScriptedModel(lambda prompt: "Noted"), journal="runs.db").run("Go")
    shutil.copy("runs.db", "backup.db")
    run.send("Mine")
    shutil.copy("backup.db", "runs.db")
    for _ in range(further):
        ol.Journal("runs.db").run(run.id, run.agent).send("Theirs")
    assert run.state.messages[-2].content == "Mine"
    with pytest.raises(ol.JournalError, match="older copy"):
        run.send("Again")


def test_a_note_on_a_run_that_a_restore_has_removed_is_refused(shop):
    agent = shop.agent("Done", journal="runs.db")
    agent.run("Kept")
    shutil.copy("runs.db", "backup.db")
    run = agent.run("Lost")
    shutil.copy("backup.db", "runs.db")
    with pytest.raises(ol.JournalError, match="has no run"):
        run.note(1, "Keep me")


def test_a_dropped_journal_is_not_closed_under_the_thread_that_empties_its_wal(shop, monkeypatch):
    monkeypatch.setattr(database, "BURST_SECONDS", 600)
    agents = [shop.agent("Done", journal="runs.db")]
    agents[0].run("One"), agents[0].run("Two")
    timer, move_wal, moved = agents[0].store.database._emptying, database.move_wal, []

    def collect_first(db, *arguments):
        agents.clear()
        gc.collect()
        move_wal(db, *arguments)
        moved.append(True)

    monkeypatch.setattr(database, "move_wal", collect_first)
    timer.function()
    assert moved
    eventually(lambda: gc.collect() >= 0 and not Path("runs.db-wal").exists())


def test_a_finished_run_leaves_no_empty_pages_in_the_file():
    noise = ol.tool(lambda n: "word " * 400, name="noise", effect="read")
    script = [*(ol.Call("noise", {"n": n}) for n in range(200)), "Done"]
    agent_with(noise, *script, journal="runs.db", max_steps=201).run("Go")
    assert Path("runs.db").stat().st_size < 50_000
