"""The collectives of a communicator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from . import _calls
from ._calls import SUM, Buffer, Op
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
        self._start = _core.start
        self.timeout = timeout

    def _collective(
        self,
        kind: int,
        sendbuf: Buffer | None = None,
        recvbuf: Buffer | None = None,
        op: Op | None = None,
        root: int = 0,
        sendcounts: Counts | None = None,
        recvcounts: Counts | None = None,
    ) -> Request:
        started = self._start(kind, self._info, sendbuf, recvbuf, root, 0, op, sendcounts, recvcounts)
        return Request(started, self.timeout)

    def barrier(self) -> None:
        """Returns when every rank has called it."""
        self.ibarrier()._finish()

    def ibarrier(self) -> Request:
        return self._collective(_calls.BARRIER)

    def bcast(self, buf: Buffer, root: int = 0) -> None:
        """Copies the root's buf to every other rank's."""
        self.ibcast(buf, root)._finish()

    def ibcast(self, buf: Buffer, root: int = 0) -> Request:
        return self._collective(_calls.BCAST, recvbuf=buf, root=root)

    def allreduce(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM) -> None:
        """Combines every rank's sendbuf into every rank's recvbuf, or in place if there is none."""
        # Like send and recv, it spares itself a Request, which would add a third to a short call.
        recvbuf = sendbuf if recvbuf is None else recvbuf
        self._start(_calls.ALLREDUCE, self._info, sendbuf, recvbuf, 0, 0, op, None, None).finish(self.timeout)

    def iallreduce(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM) -> Request:
        return self._collective(_calls.ALLREDUCE, sendbuf, sendbuf if recvbuf is None else recvbuf, op)

    def reduce(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM, root: int = 0) -> None:
        """Is allreduce into the root's buffer alone."""
        self.ireduce(sendbuf, recvbuf, op, root)._finish()

    def ireduce(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM, root: int = 0) -> Request:
        return self._collective(_calls.REDUCE, sendbuf, sendbuf if recvbuf is None else recvbuf, op, root=root)

    def scan(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM) -> None:
        """Is allreduce of the buffers of ranks 0 to this one."""
        self.iscan(sendbuf, recvbuf, op)._finish()

    def iscan(self, sendbuf: Buffer, recvbuf: Buffer | None = None, op: Op = SUM) -> Request:
        return self._collective(_calls.SCAN, sendbuf, sendbuf if recvbuf is None else recvbuf, op)

    def reduce_scatter(self, sendbuf: Buffer, recvbuf: Buffer, op: Op = SUM) -> None:
        """Combines every rank's sendbuf, and gives each rank its block of the result."""
        self.ireduce_scatter(sendbuf, recvbuf, op)._finish()

    def ireduce_scatter(self, sendbuf: Buffer, recvbuf: Buffer, op: Op = SUM) -> Request:
        return self._collective(_calls.REDUCE_SCATTER, sendbuf, recvbuf, op)

    def allgather(self, sendbuf: Buffer, recvbuf: Buffer) -> None:
        """Puts every rank's sendbuf, in rank order, into every rank's recvbuf."""
        self.iallgather(sendbuf, recvbuf)._finish()

    def iallgather(self, sendbuf: Buffer, recvbuf: Buffer) -> Request:
        return self._collective(_calls.ALLGATHER, sendbuf, recvbuf)

    def alltoall(self, sendbuf: Buffer, recvbuf: Buffer) -> None:
        """Sends block j of rank i's sendbuf to block i of rank j's recvbuf."""
        self.ialltoall(sendbuf, recvbuf)._finish()

    def ialltoall(self, sendbuf: Buffer, recvbuf: Buffer) -> Request:
        return self._collective(_calls.ALLTOALL, sendbuf, recvbuf)

    def gather(self, sendbuf: Buffer, recvbuf: Buffer | None, root: int = 0) -> None:
        """Is allgather into the root's recvbuf alone."""
        self.igather(sendbuf, recvbuf, root)._finish()

    def igather(self, sendbuf: Buffer, recvbuf: Buffer | None, root: int = 0) -> Request:
        return self._collective(_calls.GATHER, sendbuf, recvbuf, root=root)

    def scatter(self, sendbuf: Buffer | None, recvbuf: Buffer, root: int = 0) -> None:
        """Gives each rank its block of the root's sendbuf."""
        self.iscatter(sendbuf, recvbuf, root)._finish()

    def iscatter(self, sendbuf: Buffer | None, recvbuf: Buffer, root: int = 0) -> Request:
        return self._collective(_calls.SCATTER, sendbuf, recvbuf, root=root)

    def reduce_scatterv(self, sendbuf: Buffer, sendcounts: Counts, recvbuf: Buffer, op: Op = SUM) -> None:
        """Is reduce_scatter in which rank i gets sendcounts[i] elements."""
        self.ireduce_scatterv(sendbuf, sendcounts, recvbuf, op)._finish()

    def ireduce_scatterv(self, sendbuf: Buffer, sendcounts: Counts, recvbuf: Buffer, op: Op = SUM) -> Request:
        return self._collective(_calls.REDUCE_SCATTERV, sendbuf, recvbuf, op, sendcounts=sendcounts)

    def allgatherv(self, sendbuf: Buffer, recvbuf: Buffer, recvcounts: Counts) -> None:
        """Is allgather in which rank i gives recvcounts[i] elements."""
        self.iallgatherv(sendbuf, recvbuf, recvcounts)._finish()

    def iallgatherv(self, sendbuf: Buffer, recvbuf: Buffer, recvcounts: Counts) -> Request:
        return self._collective(_calls.ALLGATHERV, sendbuf, recvbuf, recvcounts=recvcounts)

    def alltoallv(self, sendbuf: Buffer, sendcounts: Counts, recvbuf: Buffer, recvcounts: Counts) -> None:
        """Is alltoall that sends sendcounts[i] elements to rank i, and receives recvcounts[i] from it."""
        self.ialltoallv(sendbuf, sendcounts, recvbuf, recvcounts)._finish()

    def ialltoallv(self, sendbuf: Buffer, sendcounts: Counts, recvbuf: Buffer, recvcounts: Counts) -> Request:
        return self._collective(_calls.ALLTOALLV, sendbuf, recvbuf, sendcounts=sendcounts, recvcounts=recvcounts)

    def gatherv(self, sendbuf: Buffer, recvbuf: Buffer | None, recvcounts: Counts | None, root: int = 0) -> None:
        """Is gather in which rank i gives recvcounts[i] elements."""
        self.igatherv(sendbuf, recvbuf, recvcounts, root)._finish()

    def igatherv(self, sendbuf: Buffer, recvbuf: Buffer | None, recvcounts: Counts | None, root: int = 0) -> Request:
        return self._collective(_calls.GATHERV, sendbuf, recvbuf, root=root, recvcounts=recvcounts)

    def scatterv(self, sendbuf: Buffer | None, sendcounts: Counts | None, recvbuf: Buffer, root: int = 0) -> None:
        """Is scatter in which rank i gets sendcounts[i] elements."""
        self.iscatterv(sendbuf, sendcounts, recvbuf, root)._finish()

    def iscatterv(self, sendbuf: Buffer | None, sendcounts: Counts | None, recvbuf: Buffer, root: int = 0) -> Request:
        return self._collective(_calls.SCATTERV, sendbuf, recvbuf, root=root, sendcounts=sendcounts)
