import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import orkas_lab as ol
from tests.memory.toys import noise, other_words, words
from tests.needs import ROOT

WRITER = """
import itertools, sys
import orkas_lab as ol
from tests.memory.toys import noise
memory = ol.Memory(sys.argv[1], embedder=noise)
for batch in itertools.count():
    names = [f"{sys.argv[2]} {batch} {n}" for n in range(10)]
    memory.add(names, names)
    print(names[0], flush=True)
"""


def test_what_two_writers_added_survives_their_being_killed(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "memory.db"]
    writers = [subprocess.Popen([*command, name], cwd=ROOT, stdout=subprocess.PIPE, text=True) for name in "ab"]
    confirmed = []
    try:
        for writer in writers:
            confirmed += [writer.stdout.readline().strip() for _ in range(5)]
            writer.kill()
    finally:
        for writer in writers:
            writer.kill()
            writer.communicate()
    memory = ol.Memory("memory.db", embedder=noise)
    assert len(memory) % 10 == 0
    assert [memory.search(name, cutoff=0.99)[0].id for name in confirmed] == confirmed


@pytest.mark.parametrize("other", [other_words, noise])
def test_another_embedder_is_refused_until_the_store_is_reembedded(other):
    first = ol.Memory("memory.db", embedder=words)
    first.add(["ginger cat", "black dog"], ["cat", "dog"])
    first.scoped("ann").add("green tea", "tea")
    with pytest.raises(ol.EmbedderError, match="reembed"):
        ol.Memory("memory.db", embedder=other)
    with pytest.raises(ol.EmbedderError, match="Pass it as embedder="):
        ol.Memory("memory.db").search("cat")
    ol.Memory("memory.db").reembed(other)
    assert ol.Memory("memory.db", embedder=other, scope="ann").search("green tea", cutoff=0.99)[0].id == "tea"
    with pytest.raises(ol.EmbedderError, match="reembed"):
        first.add("white mouse")


def test_an_emptied_store_takes_another_embedder():
    memory = ol.Memory("memory.db", embedder=words)
    memory.add("ginger cat")
    memory.clear()
    other = ol.Memory("memory.db", embedder=noise)
    assert other.search("ginger cat") == []
    memory.reembed(noise)
    assert ol.Memory("memory.db").embedder_name == "noise"
    other.add("black dog", "dog")
    assert [hit.id for hit in memory.search("black dog")] == ["dog"]


def test_a_closed_memory_says_so():
    with ol.Memory("memory.db", embedder=words) as memory:
        memory.add("ginger cat")
    assert "closed" in repr(memory)
    with pytest.raises(ol.StoreError, match="has been closed"):
        memory.search("cat")


def test_a_failed_reembedding_changes_nothing():
    def fails_late(texts):
        return other_words(texts) if "green tea" not in texts else 1 / 0

    memory = ol.Memory("memory.db", embedder=words)
    memory.add("ginger cat", "cat")
    memory.scoped("zoe").add("green tea")
    with pytest.raises(ZeroDivisionError):
        memory.reembed(fails_late)
    assert ol.Memory("memory.db", embedder=words).search("ginger cat", cutoff=0.99)[0].id == "cat"


def test_hnsw_follows_changes_and_outlives_its_saved_graph():
    def best(text):
        with ol.Memory("memory.db", 1, 0.99, embedder=noise, index="hnsw") as reopened:
            return [hit.text for hit in reopened.search(text)]

    memory = ol.Memory("memory.db", embedder=noise)
    memory.add([f"note {number}" for number in range(1200)], range(1200))
    assert best("note 5") == ["note 5"]
    [graph] = Path("memory.db-hnsw").iterdir()
    memory.update(5, "changed")
    assert (best("note 5"), best("changed")) == ([], ["changed"])
    graph.write_bytes(graph.read_bytes()[:1000])
    assert best("note 900") == ["note 900"]


def test_files_are_private_and_a_closed_store_is_one_file():
    with ol.Memory("deep/memory.db", embedder=words) as memory:
        memory.add("ginger cat")
        assert {file.stat().st_mode & 0o777 for file in Path("deep").iterdir()} == {0o600}
    assert len(ol.Memory(shutil.copy("deep/memory.db", "copy.db"))) == 1


def test_a_file_that_is_no_memory_is_left_alone():
    Path("notes.txt").write_text("my notes " * 50)
    ol.Memory("newer.db").close()
    for path, statement in [("other.db", "CREATE TABLE mine (a)"), ("newer.db", "PRAGMA user_version = 99")]:
        with closing(sqlite3.connect(path)) as db:
            db.execute(statement)
    for path, cause in [("notes.txt", "not a database"), ("other.db", "not a memory"), ("newer.db", "Upgrade")]:
        before = Path(path).read_bytes()
        with pytest.raises(ol.StoreError, match=cause):
            ol.Memory(path)
        assert Path(path).read_bytes() == before


def found(memory, query="cat"):
    return sorted(hit.id for hit in memory.search(query, cutoff=0.1))


@pytest.mark.parametrize("put_back", [shutil.copy, shutil.move])
@pytest.mark.parametrize("change", ["add", "delete", "both"])
def test_an_open_store_can_be_copied_and_restored(memory, put_back, change):
    memory.add(["ginger cat", "black cat"], ["ginger", "black"])
    shutil.copy("memory.db", "backup.db")
    if change != "add":
        memory.delete("ginger")
    if change != "delete":
        memory.add("white cat", "white")
    assert found(memory) != ["black", "ginger"]
    put_back("backup.db", "memory.db")
    # This entry takes the row number that the index has seen already.
    with ol.Memory("memory.db", embedder=words) as other:
        other.add("grey cat", "grey")
    assert found(memory) == ["black", "ginger", "grey"]


def test_a_moved_store_holds_everything_and_its_old_name_is_refused(memory):
    memory.add("ginger cat", "ginger")
    Path("memory.db").rename("moved.db")
    with pytest.raises(ol.StoreError, match="moved or deleted"):
        memory.add("black cat")
    assert found(ol.Memory("moved.db", embedder=words)) == ["ginger"]


def test_a_saved_graph_does_not_hide_what_a_backup_brings_back():
    with ol.Memory("memory.db", 1, 0.99, embedder=noise, index="hnsw") as memory:
        memory.add([f"note {number}" for number in range(1200)], range(1200))
        shutil.copy("memory.db", "backup.db")
        memory.delete(5)
        assert memory.search("note 5") == []
        shutil.copy("backup.db", "memory.db")
        assert [hit.id for hit in memory.search("note 5")] == [5]
