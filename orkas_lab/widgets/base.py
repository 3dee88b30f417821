"""What all widgets share. Data stays in Python: a view gets a small snapshot and asks for the rows it shows."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, ClassVar, TypeVar

import anywidget
import msgspec
import traitlets

from orkas_lab.errors import InputError, OrkasError
from orkas_lab.journal.masking import masked_start
from orkas_lab.widgets.bundle import bundle
from orkas_lab.widgets.fallback import Fallback, one_line
from orkas_lab.widgets.trees import FIRST_CHARACTERS, Trees

UPDATE_INTERVAL = 0.05
"""Faster updates would hit Jupyter's message rate limit, which drops the last one too."""

Method = TypeVar("Method", bound=Callable[..., Any])


def request(method: Method) -> Method:
    """Let the view call this method, as `kernel.ask("name", {keywords})`, without any leading underscore.

    It returns anything that encodes as JSON, or a `concurrent.futures.Future` of it for slow work.
    """
    method.is_request = True  # type: ignore[attr-defined]
    return method


def request_handler(owner: object, name: str) -> Any:
    for attribute in (f"_{name}", name):
        if getattr(getattr(type(owner), attribute, None), "is_request", False):
            return getattr(owner, attribute)
    raise InputError(f"{type(owner).__name__} has no request named {name!r}.")


def describe(error: BaseException) -> str:
    """An exception as a sentence for the view."""
    return masked_start(str(error) if isinstance(error, OrkasError) else f"{type(error).__name__}: {error}", 2_000)


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's; anything else as its text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


_encoder = msgspec.json.Encoder(enc_hook=_plain)


class Widget(anywidget.AnyWidget):
    """A subclass has a `_module` and a `_headline`. It sets its attributes, then calls `super().__init__()`."""

    _module: ClassVar[str]
    """The view's ES module under static/. It exports `render(root, kernel)`."""

    _esm = traitlets.Unicode().tag(sync=True)
    _css = traitlets.Unicode().tag(sync=True)
    _snapshot_json = traitlets.Unicode().tag(sync=True)
    _problem = traitlets.Unicode().tag(sync=True)
    below = anywidget.WidgetTrait().tag(sync=True)
    """The widget that this one has opened under itself, or None."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        """Held during each request and snapshot, which come on different threads."""
        self._trees = Trees()
        self._timer_lock = threading.Lock()
        self._stale = self._update_due = False
        self._next_update = 0.0
        script, style = bundle(self._module)
        super().__init__(_esm=script, _css=style, _snapshot_json=_encoder.encode(self._snapshot()).decode())
        self.on_msg(self._on_message)

    def _snapshot(self) -> dict[str, Any]:
        """The little that the view needs for its first paint and after each change. It is `kernel.state` there."""
        return {}

    def _headline(self) -> tuple[str, str]:
        """What the widget shows, and a few facts about it that cost little to find."""
        raise NotImplementedError

    def _fallback(self) -> Fallback:
        return Fallback(*self._headline())

    def __repr__(self) -> str:
        with self._lock:
            subject, facts = self._headline()
        return f"<{type(self).__name__} {one_line(subject, 80)}: {one_line(facts, 80)}>"

    def _changed(self) -> None:
        """Have the view sent a new snapshot soon. Cheap, and safe on any thread at any rate."""
        self._stale = True
        with self._timer_lock:
            if self._update_due:
                return
            self._update_due = True
        timer = threading.Timer(max(self._next_update - time.monotonic(), 0.002), self._update)
        timer.daemon = True
        timer.start()

    def _tree(self, value: Any, characters: int = FIRST_CHARACTERS) -> Any:
        """A JSON value or text of any size as a small node for `jsonTree` or `textBlock`, which fetch the rest."""
        return self._trees.node(value, characters)

    def _show_error(self, error: BaseException) -> None:
        """Show an error that no request is waiting for, from any thread."""
        self._problem = describe(error)

    def open_below(self, widget: "Widget | None") -> None:
        """Show another widget under this one, and close the one that was there."""
        previous, self.below = self.below, widget
        if isinstance(previous, Widget) and previous is not widget:
            previous.close()

    def close(self) -> None:
        if getattr(self, "comm", None) is not None:
            self.open_below(None)
        super().close()

    @request
    def _close_below(self) -> None:
        self.open_below(None)

    @request
    def _dismiss(self) -> None:
        self._problem = ""

    @request
    def _more(self, handle: int) -> Any:
        return self._trees.more(handle)

    def _update(self) -> None:
        self._next_update = time.monotonic() + UPDATE_INTERVAL
        self._update_due = False
        self._flush()

    def _flush(self) -> None:
        with self._lock:
            if not self._stale or self.comm is None:
                return
            self._stale = False
            try:
                self._snapshot_json = _encoder.encode(self._snapshot()).decode()
            except Exception as error:
                self._show_error(error)

    def _on_message(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        answer: Future[Any] = Future()
        try:
            with self._lock:
                result = self._handler(message["ask"])(**message["with"])
                self._flush()
        except Exception as error:
            answer.set_exception(error)
        except KeyboardInterrupt:  # The view would wait for ever.
            answer.set_exception(OrkasError("The kernel was interrupted before it could answer. Try again."))
        else:
            if isinstance(result, Future):
                answer = result
            else:
                answer.set_result(result)
        answer.add_done_callback(lambda done: self._reply(message["id"], done))

    def _handler(self, name: str) -> Any:
        return request_handler(self, name)

    def _reply(self, request_id: str, answer: Future[Any]) -> None:
        try:
            reply = {"json": _encoder.encode(answer.result()).decode()}
        except Exception as error:
            reply = {"error": describe(error)}
        self.send({"id": request_id, **reply})

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        self._flush()
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        with self._lock:
            fallback = self._fallback()
        return {**data, "text/plain": fallback.text(), "text/html": fallback.html()}, metadata
