from collections.abc import Sequence
from typing import TypeAlias, final

from ._calls import Buffer, Op, Status
from ._start import Store

# A communicator's handle, this rank, the number of ranks, and those two again for its host.
CommInfo: TypeAlias = tuple[int, int, int, int, int]

@final
class Request:
    def test(self, timeout: float | None, /) -> bool:
        """Reports whether it completes in time, and cancels nothing."""

    def wait(self, timeout: float | None, /) -> Status:
        """Returns its result. It cancels the operation if the time runs out."""

    def finish(self, timeout: float | None, /) -> Status:
        """Is like wait, but also cancels the operation if a signal handler raises."""

    def cancel(self) -> None: ...
    def take_comms(self) -> list[CommInfo | None]:
        """Returns the communicators that it has made, which the caller then owns."""

@final
class Part:
    """This rank's part of a window."""

    def __buffer__(self, flags: int, /) -> memoryview: ...

def start(
    kind: int,
    comm: CommInfo,
    sendbuf: Buffer | None,
    recvbuf: Buffer | None,
    peer: int,
    tag: int,
    op: Op | None,
    sendcounts: Sequence[int] | None,
    recvcounts: Sequence[int] | None,
    /,
) -> Request: ...
def run(
    kind: int,
    comm: CommInfo,
    sendbuf: Buffer | None,
    recvbuf: Buffer | None,
    peer: int,
    tag: int,
    op: Op | None,
    sendcounts: Sequence[int] | None,
    recvcounts: Sequence[int] | None,
    timeout: float | None,
    /,
) -> Status:
    """Is start and finish. Only a receive has a result."""

def unique_id() -> bytes: ...
def init() -> Request: ...
def join(unique_id: bytes, rank: int, size: int, /) -> Request: ...
def join_store(store: Store, rank: int, size: int, one_host: bool, /) -> Request: ...
def local(size: int, /) -> Request: ...
def split(comm: int, color: int, key: int, /) -> Request: ...
def shrink(comm: int, /) -> Request: ...
def destroy(comm: int, /) -> Request: ...
def abort(comm: int, reason: bytes, /) -> None: ...
def failed_ranks(comm: int, size: int, /) -> list[int]: ...
def probe(comm: int, source: int, tag: int, seconds: float, /) -> tuple[int, Status] | None: ...
def peek(comm: int, source: int, tag: int, seconds: float, /) -> Status | None: ...
def grid_dims(size: int, dims: Sequence[int], /) -> tuple[int, ...]: ...
def grid_create(comm: int, dims: Sequence[int], periodic: Sequence[int], /) -> Request: ...
def grid_sub(grid: int, keep: Sequence[int], /) -> Request: ...
def grid_get(grid: int, /) -> tuple[tuple[int, ...], tuple[int, ...]]: ...
def grid_coords(grid: int, rank: int, /) -> tuple[int, ...]: ...
def grid_rank(grid: int, coords: Sequence[int], /) -> int: ...
def grid_shift(grid: int, dim: int, steps: int, /) -> tuple[int, int]: ...
def window_create(comm: int, count: int, data_type: int, /) -> tuple[Part, Request]: ...
def window_count(part: Part, rank: int, /) -> int: ...
def window_start(
    kind: int, part: Part, buf: Buffer | None, rank: int, offset: int, op: Op | None, signal: int, /
) -> Request: ...
def window_run(
    kind: int, part: Part, buf: Buffer | None, rank: int, offset: int, op: Op | None, signal: int, /
) -> None:
    """Is like window_start, but waits, with no time limit."""

def window_wait_signal(part: Part, signal: int, at_least: int, /) -> Request: ...
def reap() -> None:
    """Lets go of the buffers of completed operations whose requests have been dropped."""

def alloc(size: int, /) -> memoryview: ...
