"""Sentence embedders that run on this machine, from Hugging Face or a folder."""

import json
import os
import re
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from orkas_lab.files import PathLike
from orkas_lab.memory.embedder import Embedder, Kind, Vectors
from orkas_lab.memory.errors import EmbedderError

WEIGHTS = ("onnx/model.onnx", "model.onnx", "model.safetensors")
SETTINGS = ("config.json", "sentence_bert_config.json", "1_Pooling/config.json", "modules.json")
DEFAULT_MAX_TOKENS = 256
TOKENS_PER_BATCH = 1024
MOST_UNKNOWN = 0.25
_UNREADABLE = (
    "The embedding model does not know much of this text's script, so searches will be poor. "
    'Open a new memory with embedder="multilingual", or call memory.reembed("multilingual").'
)

Network = Callable[[NDArray[np.int64], NDArray[np.int64]], Vectors]
"""From token ids and their mask to a vector for each token, or for each text."""


class LocalEmbedder(Embedder):
    """An ONNX model, or a BERT or MPNet model's safetensors. It is fetched and loaded on first use."""

    def __init__(
        self,
        model: PathLike,
        *,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        pooling: Literal["mean", "cls"] | None = None,
    ) -> None:
        path = Path(model).expanduser()
        self._folder = path.resolve() if path.is_dir() else None
        self._source = self.name = str(self._folder or model)
        self.permanent = self._folder is None
        if (query_prefix, document_prefix, pooling) == (None, None, None):
            self.spec = self.name
        else:
            self.name += f" {(query_prefix, document_prefix, pooling)}"
        # The E5 family is trained with these prefixes, and its files do not say so.
        e5 = re.search(r"(?:^|-)e5-(?:small|base|large)", path.name) is not None
        self._prefixes = {
            "query": "query: " * e5 if query_prefix is None else query_prefix,
            "document": "passage: " * e5 if document_prefix is None else document_prefix,
        }
        self._pooling = pooling
        self._lock = threading.Lock()
        self._model: _Model | None = None

    def compute(self, texts: list[str], kind: Kind) -> Vectors:
        with self._lock:
            if self._model is None:
                self._model = self._load()
        return self._model.run([self._prefixes[kind] + text for text in texts])

    def _load(self) -> "_Model":
        try:
            return _Model(self._folder or fetch(self._source), self._pooling)
        except Exception as error:  # The hub, tokenizers and onnxruntime share no base class.
            raise EmbedderError(
                f"The embedding model {self._source} cannot be loaded: {error}\n"
                'Check the name and the network, or pass embedder= a model\'s folder, "openai:MODEL" or a function.'
            ) from error


class _Model:
    def __init__(self, folder: Path, pooling: str | None) -> None:
        from tokenizers import Tokenizer, Truncation

        weights = next((folder / name for name in WEIGHTS if (folder / name).exists()), None)
        if weights is None:
            raise FileNotFoundError(f"it has none of {', '.join(WEIGHTS)}")
        config, sentence, pool, modules = (_read_settings(folder / name) for name in SETTINGS)
        if any(module["type"].endswith(".Dense") for module in modules):
            raise ValueError("it ends in a dense layer, which its weights file leaves out")
        # ONNX conversions drop the pooling file. BGE is the common family that does not use the mean.
        first_token = pool.get("pooling_mode_cls_token", "bge-" in config.get("_name_or_path", ""))
        self._first_token = pooling == "cls" if pooling else first_token
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.padding = None
        tokenizer.truncation = Truncation(sentence.get("max_seq_length", DEFAULT_MAX_TOKENS))
        self._tokenizer = tokenizer.compile()
        self._unknown = self._tokenizer.token_to_id("[UNK]")
        if weights.suffix == ".onnx":
            self._network = _onnx_network(weights)
        else:
            from orkas_lab.memory.bert import load_encoder

            self._network = load_encoder(weights, config)

    def run(self, texts: list[str]) -> Vectors:
        """Texts of like length share a batch, so that little time goes to padding."""
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(texts)]
        if sum(token == self._unknown for row in tokens for token in row) > MOST_UNKNOWN * sum(map(len, tokens)):
            warnings.warn(_UNREADABLE, RuntimeWarning, stacklevel=1)
        order = sorted(range(len(texts)), key=lambda index: -len(tokens[index]))
        batches, done = [], 0
        while done < len(order):
            batch = order[done : done + max(1, TOKENS_PER_BATCH // len(tokens[order[done]]))]
            batches.append(self._run_batch([tokens[index] for index in batch]))
            done += len(batch)
        return np.concatenate(batches)[np.argsort(order)]

    def _run_batch(self, tokens: list[list[int]]) -> Vectors:
        lengths = np.array([len(row) for row in tokens])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, dtype=np.int64)
        ids[mask] = np.concatenate(tokens)
        states = self._network(ids, mask.astype(np.int64))
        if states.ndim == 2:
            return states
        # A sum points the same way as the mean, and only the direction is kept.
        return states[:, 0] if self._first_token else (states * mask[..., None]).sum(axis=1)


def _read_settings(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _onnx_network(weights: Path) -> Network:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Spinning threads would hold the cores while the search that follows needs them.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]

    def run(ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Any:
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        return session.run(None, {name: inputs[name] for name in names})[0]

    return run


def fetch(repository: str) -> Path:
    """The model's folder in the hub's cache. Once the weights are there, nothing touches the network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def cached(name: str) -> str | None:
        return path if isinstance(path := try_to_load_from_cache(repository, name), str) else None

    def download(name: str) -> bool:
        try:
            return bool(hf_hub_download(repository, name))
        except Exception as error:
            if getattr(getattr(error.__cause__ or error, "response", None), "status_code", None) == 404:
                return False
            raise

    if (tokenizer := cached("tokenizer.json")) and any(map(cached, WEIGHTS)):
        return Path(tokenizer).parent
    tokenizer = hf_hub_download(repository, "tokenizer.json")
    for name in SETTINGS:
        download(name)
    # The weights come last, so that their presence means the download is whole.
    any(map(download, WEIGHTS))
    return Path(tokenizer).parent
