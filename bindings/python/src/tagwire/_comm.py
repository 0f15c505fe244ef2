"""Communicators."""

from __future__ import annotations

import atexit
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Self, TypeVar

from ._calls import ANY_SOURCE, ANY_TAG, NO_RANK, RECV, RECV_MESSAGE, SEND, Buffer, Status
from ._collectives import Collectives
from ._errors import Error, InvalidArgumentError, TimeoutError, UsageError
from ._request import Request, cancel_all, deadline_after, next_slice, wait_all

if TYPE_CHECKING:
    from . import _core
    from ._grid import Grid
    from ._window import Window

Found = TypeVar("Found")


class Comm(Collectives):
    """One rank's handle on a group of ranks. Any thread may use it.

    As a context manager it closes, or after an exception aborts with that exception's text.
    One that is still open when Python exits is treated likewise.
    """

    rank: int
    size: int
    local_rank: int
    """This rank's number among those on its host."""
    local_size: int
    _keeps: object = None  # what must not be freed while the communicator is open

    def __init__(self, info: _core.CommInfo, timeout: float | None) -> None:
        super().__init__(info, timeout)
        self._handle, self.rank, self.size, self.local_rank, self.local_size = info
        _open_comms[self] = None

    def __repr__(self) -> str:
        return f"<tagwire.Comm: rank {self.rank} of {self.size}{'' if self in _open_comms else ', closed'}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.close()
        else:
            self.abort(describe(error))

    def send(self, buf: Buffer | None, dest: int, tag: int = 0) -> None:
        """Sends buf. When it returns, the message has left this process. It may wait for a matching receive."""
        self._run(SEND, self._info, buf, None, dest, tag, None, None, None, self.timeout)

    def isend(self, buf: Buffer | None, dest: int, tag: int = 0) -> Request:
        return Request(self._start(SEND, self._info, buf, None, dest, tag, None, None, None), self.timeout)

    def recv(self, buf: Buffer | None, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Status:
        """Receives the oldest message that fits source and tag. It may be shorter than buf."""
        return self._run(RECV, self._info, None, buf, source, tag, None, None, None, self.timeout)

    def irecv(self, buf: Buffer | None, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        return Request(self._start(RECV, self._info, None, buf, source, tag, None, None, None), self.timeout)

    def sendrecv(
        self,
        sendbuf: Buffer | None,
        dest: int,
        sendtag: int = 0,
        recvbuf: Buffer | None = None,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
    ) -> Status:
        """Sends and receives at once, so ranks that all call it cannot deadlock."""
        return self.batch([(sendbuf, dest, sendtag)], [(recvbuf, source, recvtag)])[0]

    def batch(
        self,
        sends: Iterable[tuple[Buffer | None, int, int]] = (),
        recvs: Iterable[tuple[Buffer | None, int, int]] = (),
    ) -> list[Status]:
        """Carries out sends and receives all at once, each given as (buf, rank, tag).

        It returns the statuses of the receives. If one is invalid none begins, and if one fails the rest are cancelled.
        """
        sends, recvs = list(sends), list(recvs)
        for call, transfers, wildcard in (self.send, sends, NO_RANK), (self.recv, recvs, ANY_SOURCE):
            for buf, rank, tag in transfers:
                call(buf, NO_RANK, tag)  # which checks the buffer and the tag, and moves nothing
                if rank != wildcard and rank not in range(NO_RANK, self.size):
                    raise InvalidArgumentError(f"rank {rank!r} is out of range, for the ranks are 0 to {self.size - 1}")
        requests: list[Request] = []
        try:
            requests.extend(self.irecv(*recv) for recv in recvs)
            receives = len(requests)
            requests.extend(self.isend(*send) for send in sends)
        except BaseException:
            cancel_all(requests)
            raise
        return wait_all(requests)[:receives]

    def probe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, timeout: float | None = None) -> Message:
        """Waits for a message and claims it, so that a buffer can be chosen for it."""
        from . import _core

        return Message(self, *self._await_message(_core.probe, source, tag, timeout))

    def try_probe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Message | None:
        """Is a probe that does not wait."""
        from . import _core

        claimed = _core.probe(self._handle, source, tag, 0)
        return Message(self, *claimed) if claimed else None

    def peek(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, timeout: float | None = None) -> Status:
        """Waits for a message, and leaves it for the next receive with its source and tag. The count is in bytes."""
        from . import _core

        return self._await_message(_core.peek, source, tag, timeout)

    def try_peek(self, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Status | None:
        """Is a peek that does not wait."""
        from . import _core

        return _core.peek(self._handle, source, tag, 0)

    def _await_message(
        self, look: Callable[[int, int, int, float], Found | None], source: int, tag: int, timeout: float | None
    ) -> Found:
        deadline = deadline_after(self.timeout if timeout is None else timeout)
        while (found := look(self._handle, source, tag, next_slice(deadline))) is None:
            if time.monotonic() >= deadline:
                sender = "any rank" if source == ANY_SOURCE else f"rank {source}"
                raise TimeoutError(
                    f"no message came from {sender} with {'any tag' if tag == ANY_TAG else f'tag {tag}'}"
                )
        return found

    def split(self, color: int | None, key: int = 0) -> Comm | None:
        """A collective that makes a communicator for each color, in order of key. A color of None joins none."""
        from . import _core

        started = _core.split(self._handle, NO_RANK if color is None else color, key)
        return next(iter(finish_comms(started, self.timeout)), None)

    def dup(self) -> Comm:
        """A collective that makes a communicator of the same ranks, whose traffic is apart from this one's."""
        from . import _core

        return finish_comms(_core.split(self._handle, 0, 0), self.timeout)[0]

    def grid(self, dims: Sequence[int], periodic: Sequence[bool] | None = None) -> Grid | None:
        """A collective that makes a Cartesian grid, in which ranks keep their numbers.

        Zeros in dims are chosen by grid_dims. Ranks beyond the grid get None.
        periodic says which dimensions wrap round.
        """
        from ._grid import make_grid

        return make_grid(self, dims, periodic)

    def window(self, count: int, dtype: object) -> Window:
        """A collective that makes a window, in which this rank's part has count zeroed elements.

        dtype is a NumPy type of number or bool, or its name, such as "float64".
        """
        from ._window import Window

        return Window(self, count, dtype)

    def shrink(self) -> Comm:
        """Makes a communicator of the ranks that are left, which must all call it. This one must still be closed."""
        from . import _core

        return finish_comms(_core.shrink(self._handle), self.timeout)[0]

    def grow(self, unique_id: bytes, size: int) -> Comm:
        """A collective that makes a communicator of size ranks: these, and newcomers that call join with the id.

        If a newcomer dies or never comes, it raises on every rank. This communicator stays usable either way.
        """
        from . import _core

        return finish_comms(_core.grow(self._handle, unique_id, size), self.timeout)[0]

    def restore(self) -> Comm:
        """Grows a shrunk communicator back to the launcher's job. The replacements for dead ranks call init."""
        from . import _core

        return finish_comms(_core.restore(self._handle), self.timeout)[0]

    @property
    def is_newcomer(self) -> bool:
        """Whether this rank has joined ranks that were running already."""
        from . import _core

        return _core.is_newcomer(self._handle)

    @property
    def failed_ranks(self) -> list[int]:
        """The ranks that this one knows to have failed."""
        from . import _core

        return _core.failed_ranks(self._handle, self.size)

    def close(self) -> None:
        """Waits until this rank's messages have arrived, and releases the communicator. It may be repeated."""
        from . import _core

        if self in _open_comms:
            try:
                _core.destroy(self._handle).finish(self.timeout)
            finally:
                _open_comms.pop(self, None)
                _core.reap()

    def abort(self, reason: str = "") -> None:
        """Releases the communicator at once. Calls on it fail in every rank, with the reason."""
        from . import _core

        if self in _open_comms:
            _open_comms.pop(self, None)
            with suppress(UsageError):  # another thread has just closed it
                _core.abort(self._handle, reason.replace("\0", " ").encode(errors="replace"))
            _core.reap()


class Message:
    """A message that Comm.probe has claimed. It must be received, once."""

    source: int
    tag: int
    nbytes: int

    def __init__(self, comm: Comm, handle: int, status: Status) -> None:
        self._comm = comm
        self._info = (handle, *comm._info[1:])
        self.source, self.tag, self.nbytes = status

    def recv(self, buf: Buffer | None) -> Status:
        return self._comm._run(RECV_MESSAGE, self._info, None, buf, 0, 0, None, None, None, self._comm.timeout)

    def irecv(self, buf: Buffer | None) -> Request:
        started = self._comm._start(RECV_MESSAGE, self._info, None, buf, 0, 0, None, None, None)
        return Request(started, self._comm.timeout)


def finish_comms(started: _core.Request, timeout: float | None) -> list[Comm]:
    """Waits for a call that makes communicators, and returns them."""
    started.finish(timeout)
    return [Comm(info, timeout) for info in started.take_comms() if info]


_open_comms: dict[Comm, None] = {}  # in the order made
os.register_at_fork(after_in_child=_open_comms.clear)  # they are the parent's to close


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def uncaught_exception() -> BaseException | None:
    """Returns the exception that is ending the program, if any."""
    return None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)


@atexit.register
def _close_all() -> None:
    for comm in reversed(list(_open_comms)):
        try:
            comm.__exit__(None, uncaught_exception(), None)
        except Error as error:
            print(f"tagwire: {error}", file=sys.stderr)
