"""The collectives of a communicator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from ._calls import (
    ALLGATHER,
    ALLGATHERV,
    ALLREDUCE,
    ALLTOALL,
    ALLTOALLV,
    BARRIER,
    BCAST,
    EXSCAN,
    GATHER,
    GATHERV,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTERV,
    SCAN,
    SCATTER,
    SCATTERV,
    SUM,
    Buffer,
    Op,
)
from ._request import Request

if TYPE_CHECKING:
    from . import _core

Counts: TypeAlias = Sequence[int]
"""A count of elements for each rank. Their blocks lie in rank order with no gaps."""


class Collectives:
    """The part of Comm that has the collectives. Each has a form with a leading i, which only starts it.

    Ranks must make the same calls in the same order. Lengths are exact. A call is in place if its
    buffers coincide, or one is this rank's block of the other.
    """

    timeout: float | None
    """How many seconds an operation may be waited for before it is cancelled. None is no limit."""

    def __init__(self, info: _core.CommInfo, timeout: float | None) -> None:
        from . import _core

        self._info = info
        self._start, self._run = _core.start, _core.run
        self.timeout = timeout

    def barrier(self) -> None:
        """Returns when every rank has called it."""
        self._run(BARRIER, self._info, None, None, 0, 0, None, None, None, self.timeout)

    def ibarrier(self) -> Request:
        started = self._start(BARRIER, self._info, None, None, 0, 0, None, None, None)
        return Request(started, self.timeout)

    def bcast(self, buf: Buffer, root: int = 0) -> None:
        """Copies the root's buf to every other rank's."""
        self._run(BCAST, self._info, None, buf, root, 0, None, None, None, self.timeout)

    def ibcast(self, buf: Buffer, root: int = 0) -> Request:
        started = self._start(BCAST, self._info, None, buf, root, 0, None, None, None)
        return Request(started, self.timeout)

    def allreduce(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM) -> None:
        """Combines every rank's sendbuf into every rank's recvbuf, or in place if there is none."""
        recvbuf = sendbuf if recvbuf is None else recvbuf
        self._run(ALLREDUCE, self._info, sendbuf, recvbuf, 0, 0, op, None, None, self.timeout)

    def iallreduce(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM) -> Request:
        recvbuf = sendbuf if recvbuf is None else recvbuf
        started = self._start(ALLREDUCE, self._info, sendbuf, recvbuf, 0, 0, op, None, None)
        return Request(started, self.timeout)

    def reduce(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM, root: int = 0) -> None:
        """Is allreduce into the root's buffer alone."""
        recvbuf = sendbuf if recvbuf is None else recvbuf
        self._run(REDUCE, self._info, sendbuf, recvbuf, root, 0, op, None, None, self.timeout)

    def ireduce(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM, root: int = 0) -> Request:
        recvbuf = sendbuf if recvbuf is None else recvbuf
        started = self._start(REDUCE, self._info, sendbuf, recvbuf, root, 0, op, None, None)
        return Request(started, self.timeout)

    def scan(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM) -> None:
        """Is allreduce of the buffers of ranks 0 to this one."""
        recvbuf = sendbuf if recvbuf is None else recvbuf
        self._run(SCAN, self._info, sendbuf, recvbuf, 0, 0, op, None, None, self.timeout)

    def iscan(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM) -> Request:
        recvbuf = sendbuf if recvbuf is None else recvbuf
        started = self._start(SCAN, self._info, sendbuf, recvbuf, 0, 0, op, None, None)
        return Request(started, self.timeout)

    def exscan(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM) -> None:
        """Is allreduce of the buffers of the ranks before this one. Rank 0's recvbuf is left as it was."""
        recvbuf = sendbuf if recvbuf is None else recvbuf
        self._run(EXSCAN, self._info, sendbuf, recvbuf, 0, 0, op, None, None, self.timeout)

    def iexscan(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM) -> Request:
        recvbuf = sendbuf if recvbuf is None else recvbuf
        started = self._start(EXSCAN, self._info, sendbuf, recvbuf, 0, 0, op, None, None)
        return Request(started, self.timeout)

    def reduce_scatter(self, sendbuf: Buffer, recvbuf: Buffer, op: Op = SUM) -> None:
        """Combines every rank's sendbuf, and gives each rank its block of the result."""
        self._run(REDUCE_SCATTER, self._info, sendbuf, recvbuf, 0, 0, op, None, None, self.timeout)

    def ireduce_scatter(self, sendbuf: Buffer, recvbuf: Buffer, op: Op = SUM) -> Request:
        started = self._start(REDUCE_SCATTER, self._info, sendbuf, recvbuf, 0, 0, op, None, None)
        return Request(started, self.timeout)

    def allgather(self, sendbuf: Buffer, recvbuf: Buffer) -> None:
        """Puts every rank's sendbuf, in rank order, into every rank's recvbuf."""
        self._run(ALLGATHER, self._info, sendbuf, recvbuf, 0, 0, None, None, None, self.timeout)

    def iallgather(self, sendbuf: Buffer, recvbuf: Buffer) -> Request:
        started = self._start(ALLGATHER, self._info, sendbuf, recvbuf, 0, 0, None, None, None)
        return Request(started, self.timeout)

    def alltoall(self, sendbuf: Buffer, recvbuf: Buffer) -> None:
        """Sends block j of rank i's sendbuf to block i of rank j's recvbuf."""
        self._run(ALLTOALL, self._info, sendbuf, recvbuf, 0, 0, None, None, None, self.timeout)

    def ialltoall(self, sendbuf: Buffer, recvbuf: Buffer) -> Request:
        started = self._start(ALLTOALL, self._info, sendbuf, recvbuf, 0, 0, None, None, None)
        return Request(started, self.timeout)

    def gather(self, sendbuf: Buffer, recvbuf: Buffer | None, root: int = 0) -> None:
        """Is allgather into the root's recvbuf alone."""
        self._run(GATHER, self._info, sendbuf, recvbuf, root, 0, None, None, None, self.timeout)

    def igather(self, sendbuf: Buffer, recvbuf: Buffer | None, root: int = 0) -> Request:
        started = self._start(GATHER, self._info, sendbuf, recvbuf, root, 0, None, None, None)
        return Request(started, self.timeout)

    def scatter(self, sendbuf: Buffer | None, recvbuf: Buffer, root: int = 0) -> None:
        """Gives each rank its block of the root's sendbuf."""
        self._run(SCATTER, self._info, sendbuf, recvbuf, root, 0, None, None, None, self.timeout)

    def iscatter(self, sendbuf: Buffer | None, recvbuf: Buffer, root: int = 0) -> Request:
        started = self._start(SCATTER, self._info, sendbuf, recvbuf, root, 0, None, None, None)
        return Request(started, self.timeout)

    def reduce_scatterv(self, sendbuf: Buffer, sendcounts: Counts, recvbuf: Buffer, op: Op = SUM) -> None:
        """Is reduce_scatter in which rank i gets sendcounts[i] elements."""
        self._run(REDUCE_SCATTERV, self._info, sendbuf, recvbuf, 0, 0, op, sendcounts, None, self.timeout)

    def ireduce_scatterv(self, sendbuf: Buffer, sendcounts: Counts, recvbuf: Buffer, op: Op = SUM) -> Request:
        started = self._start(REDUCE_SCATTERV, self._info, sendbuf, recvbuf, 0, 0, op, sendcounts, None)
        return Request(started, self.timeout)

    def allgatherv(self, sendbuf: Buffer, recvbuf: Buffer, recvcounts: Counts) -> None:
        """Is allgather in which rank i gives recvcounts[i] elements."""
        self._run(ALLGATHERV, self._info, sendbuf, recvbuf, 0, 0, None, None, recvcounts, self.timeout)

    def iallgatherv(self, sendbuf: Buffer, recvbuf: Buffer, recvcounts: Counts) -> Request:
        started = self._start(ALLGATHERV, self._info, sendbuf, recvbuf, 0, 0, None, None, recvcounts)
        return Request(started, self.timeout)

    def alltoallv(self, sendbuf: Buffer, sendcounts: Counts, recvbuf: Buffer, recvcounts: Counts) -> None:
        """Is alltoall that sends sendcounts[i] elements to rank i, and receives recvcounts[i] from it."""
        self._run(ALLTOALLV, self._info, sendbuf, recvbuf, 0, 0, None, sendcounts, recvcounts, self.timeout)

    def ialltoallv(self, sendbuf: Buffer, sendcounts: Counts, recvbuf: Buffer, recvcounts: Counts) -> Request:
        started = self._start(ALLTOALLV, self._info, sendbuf, recvbuf, 0, 0, None, sendcounts, recvcounts)
        return Request(started, self.timeout)

    def gatherv(self, sendbuf: Buffer, recvbuf: Buffer | None, recvcounts: Counts | None, root: int = 0) -> None:
        """Is gather in which rank i gives recvcounts[i] elements."""
        self._run(GATHERV, self._info, sendbuf, recvbuf, root, 0, None, None, recvcounts, self.timeout)

    def igatherv(self, sendbuf: Buffer, recvbuf: Buffer | None, recvcounts: Counts | None, root: int = 0) -> Request:
        started = self._start(GATHERV, self._info, sendbuf, recvbuf, root, 0, None, None, recvcounts)
        return Request(started, self.timeout)

    def scatterv(self, sendbuf: Buffer | None, sendcounts: Counts | None, recvbuf: Buffer, root: int = 0) -> None:
        """Is scatter in which rank i gets sendcounts[i] elements."""
        self._run(SCATTERV, self._info, sendbuf, recvbuf, root, 0, None, sendcounts, None, self.timeout)

    def iscatterv(self, sendbuf: Buffer | None, sendcounts: Counts | None, recvbuf: Buffer, root: int = 0) -> Request:
        started = self._start(SCATTERV, self._info, sendbuf, recvbuf, root, 0, None, sendcounts, None)
        return Request(started, self.timeout)
