"""The exceptions."""

import builtins


class Error(RuntimeError):
    """The base of tagwire's exceptions."""

    rank: int | None = None
    """The rank at fault, if there is one."""


class InvalidArgumentError(Error, ValueError):
    """A rank or tag is out of range, buffers overlap, or an operator does not suit the elements."""


class UsageError(Error):
    """The communicator is closed, the message has been received, or the process was forked."""


class TruncatedError(Error):
    """The message was longer than the buffer, which holds its start."""


class MismatchError(Error):
    """Ranks disagree on a collective, or on the type of a message."""


class PeerFailedError(Error):
    """A rank has died or cannot be reached."""


class PeerClosedError(Error):
    """A rank has closed its communicator."""


class AbortedError(Error):
    """A rank has aborted, or has given up on a call."""


class TimeoutError(Error, builtins.TimeoutError):
    """The time ran out, and the operation was cancelled."""


class CancelledError(Error):
    """The operation was cancelled."""


_BY_RESULT: dict[int, type[Error]] = {
    2: InvalidArgumentError,
    3: UsageError,
    4: TruncatedError,
    5: MismatchError,
    6: PeerFailedError,
    7: PeerClosedError,
    8: AbortedError,
    9: TimeoutError,
    10: CancelledError,
}


def from_result(result: int, text: bytes, rank: int) -> Error:
    """Returns the exception for a tagwireResult_t. The extension calls it."""
    error = _BY_RESULT.get(result, Error)(text.decode(errors="replace"))
    error.rank = rank if rank >= 0 else None
    return error
