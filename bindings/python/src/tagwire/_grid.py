"""Cartesian grids of ranks."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from typing import TYPE_CHECKING

from ._calls import EXCHANGE, EXCHANGE_HALO, Buffer
from ._comm import Comm
from ._errors import InvalidArgumentError
from ._request import Request

if TYPE_CHECKING:
    from . import _core


def grid_dims(size: int, dims: Sequence[int]) -> tuple[int, ...]:
    """Returns the sizes of a grid with so many ranks. It replaces zeros in dims by sizes that are close together."""
    from . import _core

    return _core.grid_dims(size, dims)


class Grid(Comm):
    """A communicator from Comm.grid, whose ranks lie in a Cartesian grid. The last coordinate varies fastest."""

    dims: tuple[int, ...]
    periodic: tuple[bool, ...]
    coords: tuple[int, ...]
    """This rank's coordinates."""

    def __init__(self, info: _core.CommInfo, timeout: float | None) -> None:
        from . import _core

        super().__init__(info, timeout)
        self.dims, periodic = _core.grid_get(self._handle)
        self.periodic = tuple(map(bool, periodic))
        self.coords = self.coords_of(self.rank)

    def coords_of(self, rank: int) -> tuple[int, ...]:
        """Returns the coordinates of a rank."""
        from . import _core

        return _core.grid_coords(self._handle, rank)

    def rank_at(self, coords: Sequence[int]) -> int:
        """Returns the rank at some coordinates. They wrap round in a periodic dimension, and else may give NO_RANK."""
        from . import _core

        check_one_each("coords", coords, self.dims)
        return _core.grid_rank(self._handle, coords)

    def shift(self, dim: int, steps: int = 1) -> tuple[int, int]:
        """Returns the ranks that lie some steps before and after this one. Beyond an edge the rank is NO_RANK."""
        from . import _core

        return _core.grid_shift(self._handle, dim, steps)

    def sub(self, keep: Sequence[bool]) -> Grid:
        """A collective that cuts the grid into grids with the dimensions that are kept, and returns this rank's."""
        from . import _core

        check_one_each("keep", keep, self.dims)
        return finish_grids(_core.grid_sub(self._handle, list(map(bool, keep))), self.timeout)[0]

    def exchange(self, sendbuf: Buffer, sendcounts: Sequence[int], recvbuf: Buffer, recvcounts: Sequence[int]) -> None:
        """Is alltoallv with the neighbours alone.

        The counts have two entries for each dimension: for the lower neighbour, and for the higher.
        The block for a neighbour that is not there is left alone.
        """
        self._run(EXCHANGE, self._info, sendbuf, recvbuf, len(self.dims), 0, None, sendcounts, recvcounts, self.timeout)

    def iexchange(
        self, sendbuf: Buffer, sendcounts: Sequence[int], recvbuf: Buffer, recvcounts: Sequence[int]
    ) -> Request:
        started = self._start(EXCHANGE, self._info, sendbuf, recvbuf, len(self.dims), 0, None, sendcounts, recvcounts)
        return Request(started, self.timeout)

    def exchange_halo(self, array: Buffer, width: int = 1) -> None:
        """A collective that fills the outermost width cells of an array, on each side, from the neighbour there.

        The array is in host memory, and has as many dimensions as the grid. Edges and corners are not filled.
        """
        shape = self._shape_of(array)
        self._run(EXCHANGE_HALO, self._info, None, array, len(shape), width, None, None, shape, self.timeout)

    def iexchange_halo(self, array: Buffer, width: int = 1) -> Request:
        shape = self._shape_of(array)
        started = self._start(EXCHANGE_HALO, self._info, None, array, len(shape), width, None, None, shape)
        return Request(started, self.timeout)

    def _shape_of(self, array: Buffer) -> Sequence[int]:
        shape: Sequence[int] | None = getattr(array, "shape", None)
        if shape is None:
            raise TypeError(f"the array must have a shape, and a {type(array).__name__} has none")
        check_one_each("the array's shape", shape, self.dims)
        return shape


def check_one_each(name: str, entries: Sized, dims: Sized) -> None:
    if len(entries) != len(dims):
        raise InvalidArgumentError(f"{name} has {len(entries)} entries, and there are {len(dims)} dimensions")


def make_grid(comm: Comm, dims: Sequence[int], periodic: Sequence[bool] | None) -> Grid | None:
    from . import _core

    periodic = [False] * len(dims) if periodic is None else list(map(bool, periodic))
    check_one_each("periodic", periodic, dims)
    return next(iter(finish_grids(_core.grid_create(comm._handle, dims, periodic), comm.timeout)), None)


def finish_grids(started: _core.Request, timeout: float | None) -> list[Grid]:
    """Is finish_comms for a call that makes grids."""
    started.finish(timeout)
    return [Grid(info, timeout) for info in started.take_comms() if info]
