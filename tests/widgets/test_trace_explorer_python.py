import json

import pytest

import orkas_lab as ol
from tests.analysis.traces.made import START, chat, chats, span, timed


def fetches(count):
    """Run n takes n seconds, and every third fails."""
    return timed(
        *(
            span(
                "t",
                "tool",
                100 * n,
                101 * n,
                run=f"r{n}",
                name="fetch",
                result=f"page {n}.",
                error=None if n % 3 else "503",
            )
            for n in range(1, count + 1)
        )
    )


def ids(explorer):
    return explorer.selection["run_id"].tolist()


def snapshot(explorer):
    return json.loads(explorer._snapshot_json)


def test_filters_combine_and_the_selection_is_a_frame_and_traces():
    explorer = ol.TraceExplorer(fetches(12))
    explorer.filter("PAGE 1", seconds=(2, None), where="errored_tool_calls = 0")
    assert ids(explorer) == ["r10", "r11"]
    assert explorer.selected.latency()["total"].tolist() == [21]
    assert explorer.sql("SELECT count(*) AS n FROM spans SEMI JOIN selection USING (run_id)")["n"][0] == 2
    explorer.filter(failure=("tool-error", "fetch", "<n>"), started=(START + 400, None))
    explorer.sort("seconds", descending=True)
    assert ids(explorer) == ["r12", "r9", "r6"]
    assert sorted(explorer.findings["run_id"]) == ["r12", "r6", "r9"]
    explorer.filter(run_id=["r1", "r2"], tool="fetch", started=("2025-01-01", "2026-01-01"))
    assert ids(explorer) == ["r2", "r1"]
    explorer.filter()
    assert len(explorer.selection) == 12 and explorer.filters == {}


def test_a_bad_filter_is_explained_and_changes_nothing():
    explorer = ol.TraceExplorer(fetches(3))
    explorer.filter(seconds=(2, 3))
    for conditions, message in [
        ({"secs": 1}, "no column"),
        ({"steps": "many"}, "a range"),
        ({"where": "x >"}, "tables"),
    ]:
        with pytest.raises(ol.InputError, match=message):
            explorer.filter(**conditions)
    with pytest.raises(TypeError, match="write"):
        ol.TraceExplorer(fetches(1), write=["fetch"])
    with pytest.raises(ol.InputError, match="Did you mean"):
        ol.TraceExplorer(fetches(1), writes=["fetc"])
    assert ids(explorer) == ["r2", "r3"]


def test_a_brush_keeps_exactly_the_runs_in_its_bins():
    explorer = ol.TraceExplorer(fetches(100))
    before = snapshot(explorer)["histograms"][0]
    explorer._brush("seconds", [20, 27]).result()
    after = snapshot(explorer)["histograms"][0]
    assert len(explorer.selection) == sum(before["every"][20:28]) > 0
    assert after["brush"] == [20, 27] and after["shown"] == before["every"]


def test_newer_traces_keep_the_filter_the_order_and_the_run():
    explorer = ol.TraceExplorer(timed(), live=True)
    explorer.filter(seconds=(3, None))
    explorer.sort("findings", descending=True)
    explorer.update(fetches(4))
    explorer.select("r4")
    explorer.update(fetches(6))
    assert ids(explorer) == ["r3", "r6", "r4", "r5"]
    assert explorer.run_id == "r4" and snapshot(explorer)["run"]["row"] == 2
    explorer.close()
    explorer.update(fetches(1))


@pytest.mark.parametrize("traces", [timed, lambda: chats(chat()), lambda: chats(chat("Hi"), chat(("a", {}, None)))])
def test_every_section_answers_for_traces_that_record_little(traces):
    explorer = ol.TraceExplorer(traces())
    for query in ("", "no such text"):
        explorer.filter(query)
        assert explorer._section("spending").result()["wall_seconds"] is None
        assert len(explorer._section("tools").result()) == explorer._section("failures").result()["total"]
        assert sum(row["runs"] for row in explorer._section("groups", by="model").result()) == len(explorer.selection)
        for run_id in ids(explorer):
            explorer.select(run_id)
            explorer.debug(run_id, 1)
            assert explorer.below.run.id == snapshot(explorer)["run"]["id"] == run_id
    assert f"0 of {len(explorer.traces)} runs" in explorer._repr_mimebundle_()[0]["text/html"]


def test_the_hint_about_writes_points_at_the_users_own_line():
    traces = chats(chat("Done", expected_calls=[{"tool": "refund", "arguments": {}}]))
    for ask in (traces.findings, traces.failures, traces.plot.failures):
        with pytest.warns(UserWarning, match="name the tools that write") as warned:
            ask()
        assert warned[0].filename == __file__
