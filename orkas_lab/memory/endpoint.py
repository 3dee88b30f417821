"""Embeddings from any OpenAI-compatible endpoint."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from orkas_lab.journal.addresses import add_url_secrets, is_url
from orkas_lab.journal.masking import add_secret, masked_start
from orkas_lab.journal.values import estimate_tokens
from orkas_lab.memory.embedder import Embedder, Kind
from orkas_lab.memory.errors import EmbedderError

OPENAI_URL = "https://api.openai.com/v1"
# OpenAI takes 2,048 texts and 300,000 tokens in a request, and 8,192 tokens in a text. Tokens are only estimated here.
TEXTS_PER_REQUEST = 256
TOKENS_PER_REQUEST = 100_000
TOKENS_PER_TEXT = 4_000


class OpenAIEmbedder(Embedder):
    """`base_url` and `api_key` default to OPENAI_BASE_URL and OPENAI_API_KEY."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        dimensions: int | None = None,
        timeout: float = 60.0,
    ) -> None:
        self._url = (base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).strip().rstrip("/")
        if not is_url(self._url, "http", "https"):
            raise EmbedderError('base_url must be a full web address, such as "http://localhost:11434/v1".')
        add_url_secrets(self._url)
        # The user's OpenAI key goes only to the endpoint that their environment names.
        self._key = api_key or (os.environ.get("OPENAI_API_KEY") if not base_url or self._url == OPENAI_URL else None)
        add_secret(self._key or "")
        self._request: dict[str, Any] = {"model": model} | ({"dimensions": dimensions} if dimensions else {})
        self._timeout = timeout
        self._client: Any = None
        self.name = f"openai:{model}" + (f" ({dimensions} dimensions)" if dimensions else "")
        self.spec = None if base_url or dimensions else self.name
        # A server of one's own may answer to any model name with whichever model it has loaded.
        self.permanent = self._url == OPENAI_URL

    def compute(self, texts: list[str], kind: Kind) -> list[list[float]]:
        import openai

        if self.permanent and not self._key:
            raise EmbedderError(f"{self.name} needs a key. Set OPENAI_API_KEY, or pass api_key= to OpenAIEmbedder.")
        vectors: list[list[float]] = []
        for batch in _batches(texts):
            try:
                answer = self._ask(batch)
                vectors += [item.embedding for item in sorted(answer.data, key=lambda item: item.index or 0)]
            except (openai.OpenAIError, AttributeError, TypeError, ValueError) as error:
                cause = masked_start(str(error), 500)
                raise EmbedderError(
                    f"{self.name} at {urlsplit(self._url).hostname} gave no embeddings: {cause}\n"
                    "Check the model's name, the key, and that base_url ends like /v1."
                ) from None
        return vectors

    def _ask(self, batch: list[str]) -> Any:
        """The SDK's timeout starts again with each byte, so a server that sends only keep-alives would never end."""
        import openai

        address, _, query = self._url.partition("?")
        client = self._client = self._client or openai.OpenAI(
            base_url=address, default_query=dict(parse_qsl(query)), api_key=self._key or "unused", timeout=self._timeout
        )
        thread = ThreadPoolExecutor(1, "orkas-embedder")
        try:
            return thread.submit(lambda: client.embeddings.create(input=batch, **self._request)).result(self._timeout)
        except (TimeoutError, openai.APITimeoutError):
            self._client = None
            client.close()
            raise EmbedderError(
                f"{self.name} at {urlsplit(self._url).hostname} gave no answer in {self._timeout:g} s. "
                "Check the server, or raise the timeout of OpenAIEmbedder."
            ) from None
        finally:
            thread.shutdown(wait=False)


def _batches(texts: list[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for text in texts:
        tokens = estimate_tokens(text)
        if tokens > TOKENS_PER_TEXT:
            text, tokens = text[: len(text) * TOKENS_PER_TEXT // tokens], TOKENS_PER_TEXT
        if len(batch) == TEXTS_PER_REQUEST or total + tokens > TOKENS_PER_REQUEST:
            yield batch
            batch, total = [], 0
        batch.append(text)
        total += tokens
    yield batch
