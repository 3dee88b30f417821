"""What a served memory and its clients agree on: one unary gRPC method for each of the engine's, in MessagePack."""

from functools import cache
from typing import Any, get_type_hints

import msgspec

from orkas_lab.errors import InputError, missing_extra
from orkas_lab.memory.engine import Engine
from orkas_lab.memory.errors import EmbedderError, StoreError

SERVICE = "orkas.memory.v1.Memory"
TOKEN_VARIABLE = "ORKAS_MEMORY_TOKEN"
MOST_BYTES = 256 * 2**20
OPTIONS = [("grpc.max_receive_message_length", MOST_BYTES), ("grpc.max_send_message_length", MOST_BYTES)]
METHODS = (
    *("add", "configure", "count", "delete", "embedder_name", "entries", "scopes", "settings"),
    *("rank", "search", "similarities"),
    *("knowledge", "put_knowledge", "remove_knowledge", "review_knowledge"),
)
ERRORS = {"INVALID_ARGUMENT": InputError, "FAILED_PRECONDITION": EmbedderError, "ABORTED": StoreError}
"""The gRPC status under which each of the engine's errors travels."""


def load_grpc() -> Any:
    try:
        import grpc
    except ImportError as error:
        raise missing_extra("A served memory", "grpc") from error
    return grpc


def encode(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=lambda array: array.tolist())


@cache
def decoders(method: str) -> tuple[msgspec.msgpack.Decoder[Any], msgspec.msgpack.Decoder[Any]]:
    """For a method's arguments and for its result. Its annotations are the schema."""
    hints = get_type_hints(getattr(Engine, method))
    result = hints.pop("return")
    return msgspec.msgpack.Decoder(tuple[*hints.values()]), msgspec.msgpack.Decoder(result)  # type: ignore[misc]
