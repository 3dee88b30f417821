import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

import orkas_lab as ol
from orkas_lab.memory.local import fetch
from orkas_lab.memory.resolve import resolve_embedder
from tests.memory.labelled import loaded
from tests.memory.toys import words

TEXTS = ["A ginger cat", "The refund for a damaged parcel takes three days to arrive.", "word " * 2000]


@pytest.fixture
def endpoint():
    """Answers like the embeddings API, in reverse order, and knows only the model "small"."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.headers["Authorization"], asked))
            vectors = words(asked["input"], asked.get("dimensions", 1536)).tolist()
            data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)][::-1]
            known = asked["model"] == "small"
            self.send_response(200 if known else 404)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            refusal = {"message": f"no such model at {self.path}, which is {unquote(self.path)}"}
            self.wfile.write(json.dumps({"data": data} if known else {"error": refusal}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", requests
        server.shutdown()


def test_an_endpoint_by_name(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint[0])
    ol.Memory("memory.db", embedder="openai:small").add(["ginger cat", "black dog"], ["cat", "dog"])
    assert [hit.id for hit in ol.Memory("memory.db").search("black dog")] == ["dog"]
    with pytest.raises(ol.EmbedderError, match="no such model"):
        ol.Memory(":memory:", embedder="openai:large").add("ginger cat")


def test_an_endpoint_of_ones_own_gets_batches_and_not_the_openai_key(endpoint, monkeypatch):
    url, requests = endpoint
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-openai-alone")
    texts = [f"text{number}" for number in range(300)]
    assert (ol.OpenAIEmbedder("small", base_url=url, dimensions=8).embed(texts) == words(texts, 8)).all()
    assert [(key, len(asked["input"])) for key, asked in requests] == [("Bearer unused", 256), ("Bearer unused", 44)]


def test_a_key_in_the_address_is_sent_and_is_masked_when_the_server_repeats_it(endpoint):
    embedder = ol.OpenAIEmbedder("large", base_url=f"{endpoint[0]}?code=opens%2fthe%2fdoor&api-version=2024-10-21")
    with pytest.raises(ol.EmbedderError, match=r"/v1/embeddings\?code=\[masked:\w+\]&api-version=2024-10-21") as caught:
        embedder.embed(["ginger cat"])
    assert "door" not in str(caught.value)


def test_an_address_without_its_scheme_is_refused_at_once():
    with pytest.raises(ol.EmbedderError, match="full web address"):
        ol.OpenAIEmbedder("small", base_url="localhost:11434/v1")


def test_the_cache_lets_its_oldest_vectors_go(monkeypatch):
    monkeypatch.setattr("orkas_lab.memory.cache.MOST_VECTORS", 2)
    asked = []
    embedder = resolve_embedder(lambda texts: asked.extend(texts) or words(texts))
    first = embedder.embed(["cat", "dog", "owl"])
    assert np.array_equal(embedder.embed(["owl", "cat", "dog", "cat"]), first[[2, 0, 1, 0]])
    assert asked == ["cat", "dog", "owl", "cat"]


def test_a_text_is_embedded_once():
    seen = []
    embedder = resolve_embedder(lambda texts: seen.extend(texts) or words(texts))
    embedder.embed(["one", "two", "one"])
    embedder.embed(["two", "three"])
    assert seen == ["one", "two", "three"]


@pytest.mark.parametrize("rows", [[[1.0]], [[1.0], [1.0, 2.0]], [[1.0], [float("nan")]], None, "text"])
def test_a_function_that_gives_no_vectors_is_refused(rows):
    with pytest.raises(ol.InputError, match="one vector of numbers for each of the 2 texts"):
        ol.Memory(":memory:", embedder=lambda texts: rows).add(["one", "two"])


def test_auto_says_why_a_table_of_vectors_will_not_do():
    memory = ol.Memory(":memory:", embedder=lambda texts: [{"cat": [1, 0]}[text] for text in texts])
    memory.add("cat")
    with pytest.raises(ol.EmbedderError, match="Give a number"):
        memory.search("cat")
    assert len(memory.search("cat", cutoff=0.5)) == 1


def test_a_missing_model_is_reported_and_nothing_stands_in():
    Path("empty").mkdir()
    memory = ol.Memory("memory.db", embedder="empty")
    for use in (memory.add, memory.search):
        with pytest.raises(ol.EmbedderError, match="cannot be loaded"):
            use("ginger cat")
    with pytest.raises(ol.InputError, match="is no embedder"):
        ol.Memory("memory.db", embedder="./absent")


def test_a_folder_and_safetensors_weights_give_the_vectors_of_the_onnx_model():
    by_name = loaded("default").embed(TEXTS)
    one_by_one = [ol.LocalEmbedder(fetch(loaded("default").name)).embed([text])[0] for text in TEXTS[:2]]
    assert np.allclose(one_by_one, by_name[:2], atol=1e-5)
    assert np.allclose(loaded("sentence-transformers/all-MiniLM-L6-v2").embed(TEXTS), by_name, atol=2e-3)


def test_mpnet_weights_give_the_cosines_that_sentence_transformers_documents():
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    vectors = loaded("sentence-transformers/all-mpnet-base-v2").embed_afresh(texts, "document")
    assert np.allclose((vectors @ vectors.T)[np.triu_indices(3, 1)], [0.6817, 0.0492, 0.0421], atol=1e-3)


def test_the_multilingual_model_finds_across_languages():
    memory = ol.Memory(":memory:", embedder=loaded("multilingual"))
    memory.add(
        ["我最喜欢喝绿茶", "退款需要三个工作日", "Der Zug nach Berlin hat Verspätung"], ["tea", "refund", "train"]
    )
    queries = ["How long does a refund take?", "去柏林的火车晚点了吗", "如何证明勾股定理"]
    assert [[hit.id for hit in memory.search(query)] for query in queries] == [["refund"], ["train"], []]


def test_an_english_model_warns_of_a_script_that_it_cannot_read():
    with pytest.warns(RuntimeWarning, match="multilingual"):
        loaded("default").embed(["退款需要三个工作日才能到账"])
