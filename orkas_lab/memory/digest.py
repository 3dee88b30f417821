"""The summariser that needs no model.

Each message becomes a line. As room runs out the oldest lines shrink to their gist and their ids, and then to a count.
What the user said has room of its own, so that a flood of tool results cannot push it out. Within that, so has what
holds an id, a date or an amount, and small talk cannot push that out.
"""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain

import msgspec

from orkas_lab.journal.values import Call, Message, estimate_tokens
from orkas_lab.memory.codes import codes, with_codes
from orkas_lab.memory.excerpts import call_excerpt, excerpt

_USER_SHARE = 0.4
_COUNTED_KINDS = 6
_COUNT_TOKENS = 50


class _Note(msgspec.Struct, frozen=True, order=True, gc=False):
    order: int
    line: str
    tokens: int
    gist: str
    kind: str
    is_vital: bool


class _Lane:
    def __init__(self) -> None:
        self.full: deque[_Note] = deque()
        self.shrunk: deque[_Note] = deque()
        self.vital: deque[_Note] = deque()
        """Shrunk too."""
        self.tokens = self._full_tokens = self._vital_tokens = 0

    def __iter__(self) -> Iterator[_Note]:
        return chain(self.vital, self.shrunk, self.full)

    def add(self, note: _Note) -> None:
        self.full.append(note)
        self.tokens += note.tokens
        self._full_tokens += note.tokens

    def make_room(self, counts: Counter[str]) -> None:
        if self._full_tokens * 4 > self.tokens:
            note = self.full.popleft()
            self._full_tokens -= note.tokens
            gist = _note(note.order, note.gist, note.gist, note.kind, note.is_vital)
            (self.vital if gist.is_vital else self.shrunk).append(gist)
            self.tokens += gist.tokens
            self._vital_tokens += gist.tokens * gist.is_vital
        else:
            note = (self.shrunk if self.shrunk and self._vital_tokens * 2 <= self.tokens else self.vital).popleft()
            self._vital_tokens -= note.tokens * note.is_vital
            counts[note.kind] += 1
        self.tokens -= note.tokens


class Digest:
    """Its text depends only on the messages added, so a resumed run makes the same one."""

    def __init__(self, tokens: int) -> None:
        self._room = max(tokens - _COUNT_TOKENS, 0)
        self._said, self._done = _Lane(), _Lane()
        self._counts: Counter[str] = Counter()
        self._unanswered: deque[Call] = deque()
        self._order = 0

    def add(self, message: Message) -> None:
        text = message.content
        if message.role == "tool":
            call = self._unanswered.popleft() if self._unanswered else Call(message.tool or "tool", "")
            asked, verb = call_excerpt(call, 120), "failed:" if message.is_error else "->"
            lane, long, short, label = self._done, 300, 40, f"{asked} {verb}"
            kind = f"{'failed ' * message.is_error}calls of {call.tool}"
        else:
            self._unanswered = deque(message.calls)
            if not text:
                return
            lane, long, short = (self._done, 240, 60) if message.role == "assistant" else (self._said, 600, 120)
            label, kind = f"{message.role}:", f"{message.role} messages"
        line, gist = f"{label} {excerpt(text, long)}", f"{label} {excerpt(text, short)}"
        if found := codes(text):
            line, gist = with_codes(line, found), with_codes(gist, found)
        self._order += 1
        lane.add(_note(self._order, line, gist, kind, lane is self._said and bool(found)))
        while self._said.tokens + self._done.tokens > self._room:
            (self._said if self._said.tokens > self._room * _USER_SHARE else self._done).make_room(self._counts)

    def text(self) -> str:
        notes = sorted([*self._said, *self._done])
        lines = [note.line for note in notes]
        if self._counts:
            commonest = self._counts.most_common(_COUNTED_KINDS)
            others = self._counts.total() - sum(count for _, count in commonest)
            counted = [f"{count} {kind}" for kind, count in commonest] + [f"{others} others"] * (others > 0)
            lines.insert(0, f"Earlier still: {', '.join(counted)}.")
        return "\n".join(lines)


def _note(order: int, line: str, gist: str, kind: str, is_vital: bool) -> _Note:
    return _Note(order, line, estimate_tokens(line) + 1, gist, kind, is_vital)
