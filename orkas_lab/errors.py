"""The errors that users can catch. Each message names the cause and the next move."""


class OrkasError(Exception):
    """Base of every error that Orkas Lab raises on purpose."""

    def __str__(self) -> str:
        # A message may quote half of a character from a file's name, which no terminal or notebook can be sent.
        return super().__str__().encode(errors="backslashreplace").decode()


class InputError(OrkasError, ValueError):
    """An argument or a file cannot be used as given."""


class JournalError(OrkasError):
    """A journal cannot be read or written."""


class RunBusyError(JournalError):
    """Someone else is driving the run."""


class RunStateError(OrkasError):
    """The run cannot do that in its present state."""


class ModelError(OrkasError):
    """A model gave no decision. The run records it and ends as "failed"."""


class ModelSetupError(ModelError):
    """A model cannot be called as configured, for example without its key. Raised to the caller."""


class ToolError(OrkasError):
    """Raise it in a tool to fail the call with this message and no exception name before it."""


class TransientError(ToolError):
    """Raise it in a tool when the call did nothing and may work next time. A `read` tool is retried."""


class OutcomeUnknownError(ToolError):
    """Raise it in a tool when the call may or may not have happened. A write waits to be settled."""


def missing_extra(feature: str, extra: str) -> InputError:
    """For a feature whose optional packages are not installed."""
    return InputError(f'{feature} needs the {extra} extra. Install it with: pip install "orkas-lab[{extra}]"')
