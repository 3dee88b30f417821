"""BERT and MPNet encoders in NumPy, for the many sentence models that come without an ONNX file."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

_IGNORED = np.float32(-1e9)
_DISTANCE_BUCKETS = [*range(1, 8), *(8 * 2 ** (step / 2) for step in range(8))]
"""Where MPNet's buckets start: one for each distance below 8, then two for each doubling."""


def load_encoder(weights: Path, config: dict[str, Any]) -> "Bert":
    design = config.get("model_type")
    plain = (config.get("hidden_act"), config.get("position_embedding_type", "absolute")) == ("gelu", "absolute")
    if design not in ("bert", "mpnet") or not plain:
        raise ValueError(f"it has no ONNX file, and only plain BERT and MPNet models run without one (it is {design})")
    return (Bert if design == "bert" else MPNet)(weights, config)


class Bert:
    _PROJECTIONS = ("attention.self.query", "attention.self.key", "attention.self.value")
    _ATTENTION_OUTPUT, _ATTENTION_NORM = "attention.output.dense", "attention.output"

    def __init__(self, weights: Path, config: dict[str, Any]) -> None:
        self._weights = {
            name.removeprefix(f"{config['model_type']}."): tensor.astype(np.float32, copy=False)
            for name, tensor in load_file(weights).items()
        }
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]

    def __call__(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Any:
        texts, length = ids.shape
        states = self._weights["embeddings.word_embeddings.weight"][ids] + self._positions(length)
        states = self._normalize(states.reshape(texts * length, -1), "embeddings")
        bias = self._attention_bias(mask)
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            attended = self._linear(self._attend(states, bias, layer), f"{layer}.{self._ATTENTION_OUTPUT}")
            states = self._normalize(states + attended, f"{layer}.{self._ATTENTION_NORM}")
            widened = _gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._normalize(states + self._linear(widened, f"{layer}.output.dense"), f"{layer}.output")
        return states.reshape(texts, length, -1)

    def _positions(self, length: int) -> Any:
        first_segment = self._weights["embeddings.token_type_embeddings.weight"][0]
        return self._weights["embeddings.position_embeddings.weight"][:length] + first_segment

    def _attention_bias(self, mask: NDArray[np.int64]) -> Any:
        return (mask == 0)[:, None, None, :] * _IGNORED

    def _attend(self, states: Any, bias: Any, layer: str) -> Any:
        shape = len(bias), bias.shape[-1], self._heads, -1
        query, key, value = (
            self._linear(states, f"{layer}.{part}").reshape(shape).swapaxes(1, 2) for part in self._PROJECTIONS
        )
        logits = query @ key.swapaxes(2, 3) * query.shape[-1] ** -0.5 + bias
        shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return (shares @ value / shares.sum(axis=-1, keepdims=True)).swapaxes(1, 2).reshape(states.shape)

    def _linear(self, states: Any, name: str) -> Any:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalize(self, states: Any, name: str) -> Any:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self._epsilon)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


class MPNet(Bert):
    """BERT with other names for its weights, and attention that knows how far apart two tokens are."""

    _PROJECTIONS = ("attention.attn.q", "attention.attn.k", "attention.attn.v")
    _ATTENTION_OUTPUT, _ATTENTION_NORM = "attention.attn.o", "attention"

    def _positions(self, length: int) -> Any:
        # Rows up to the padding token's id, 1, are not positions.
        return self._weights["embeddings.position_embeddings.weight"][2 : length + 2]

    def _attention_bias(self, mask: NDArray[np.int64]) -> Any:
        places = np.arange(mask.shape[1])
        offsets = places - places[:, None]
        buckets = np.digitize(np.abs(offsets), _DISTANCE_BUCKETS) + (offsets > 0) * (len(_DISTANCE_BUCKETS) + 1)
        by_distance = self._weights["encoder.relative_attention_bias.weight"][buckets].transpose(2, 0, 1)
        return super()._attention_bias(mask) + by_distance


def _gelu(x: Any) -> Any:
    """The tanh form, since NumPy has no erf. It is within 0.001 of the exact one."""
    return 0.5 * x * (1 + np.tanh(x * (0.7978846 + 0.03567741 * x * x)))
