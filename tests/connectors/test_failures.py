import sys
from pathlib import Path

import pytest

import orkas_lab as ol
from orkas_lab.connectors.http_failures import status_failure

ADDRESSES = f"postgres://user:{'hunter2' * 25}@db " * 20


def test_a_long_http_error_is_masked_before_it_is_cut():
    assert "hunter2" not in str(status_failure(400, "peer", ADDRESSES))


def test_a_long_last_word_is_masked_before_it_is_cut():
    server = ol.mcp([sys.executable, "-c", "import sys; sys.exit(open('said.txt').read())"])
    Path("said.txt").write_text(ADDRESSES)
    with pytest.raises(ol.ToolError, match="postgres://user:") as failure:
        server.call("any", {})
    assert "hunter2" not in str(failure.value)
