"""Short stand-ins for long texts."""

from orkas_lab.journal.values import Call, estimate_tokens


def excerpt(text: str, characters: int) -> str:
    """The start of a text, on one line."""
    for stop in (characters * 5 // 4, characters * 2):  # Only a text with much indentation needs the second.
        line = " ".join(text[:stop].split())
        if len(line) > characters:
            break
        if len(text) <= stop:
            return line
    return line[: characters - 3] + "..."


def within_tokens(text: str, tokens: int) -> str:
    while (size := estimate_tokens(text)) > tokens:
        text = text[: len(text) * tokens // size]
    return text


def call_excerpt(call: Call, characters: int) -> str:
    return f"{call.tool}({excerpt(call.arguments_text, characters)})"
