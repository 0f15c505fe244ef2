import numpy as np
import pytest

import tagwire
from conftest import each


def test_geometry(comms):
    assert tagwire.grid_dims(24, [0, 2, 0]) == (4, 2, 3)

    def rank(comm):
        r = comm.rank
        with comm.grid([1, 0], periodic=[True, False]) as grid, grid.sub([True, False]) as column:
            assert (grid.dims, grid.periodic, grid.coords) == ((1, 3), (True, False), (0, r))
            assert grid.coords_of(2) == (0, 2)
            assert grid.rank_at([-5, 1]) == 1
            assert grid.shift(1) == ([tagwire.NO_RANK, 0, 1][r], [1, 2, tagwire.NO_RANK][r])
            assert (column.dims, column.periodic, column.size) == ((1,), (True,), 1)
        smaller = comm.grid([2])
        assert (smaller is None) == (r == 2)
        if smaller:
            smaller.close()

    each(comms, rank)


@pytest.mark.parametrize("blocking", [True, False])
def test_exchanges(comms, blocking):
    whole = np.arange(24.0).reshape(6, 4)

    def rank(comm):
        r = comm.rank
        with comm.grid([3, 1], periodic=[True, True]) as grid:

            def call(name, *args):
                if blocking:
                    getattr(grid, name)(*args)
                else:
                    getattr(grid, "i" + name)(*args).wait()

            block = np.pad(whole[2 * r : 2 * r + 2], 1, constant_values=-1)
            want = np.pad(whole, 1, mode="wrap")[2 * r : 2 * r + 4]
            want[::3, ::5] = -1  # the corners
            call("exchange_halo", block)
            np.testing.assert_array_equal(block, want)

            got = np.zeros(4, int)
            call("exchange", np.array([0, 10, 20, 30]) + r, [1, 2, 0, 1], got, [2, 1, 1, 0])
            assert list(got) == [10 + (r - 1) % 3, 20 + (r - 1) % 3, (r + 1) % 3, 30 + r]

    each(comms, rank)


def test_bad_arguments_start_nothing():
    with tagwire.local(1)[0] as comm, comm.grid([1]) as grid:
        for text, call in {
            "periodic has 2 entries": lambda: comm.grid([1], [True, True]),
            "at most 16": lambda: comm.grid([1] * 17),
            "no grid": lambda: tagwire.grid_dims(6, [4]),
            "coords has 0 entries": lambda: grid.rank_at([]),
            "dimension 1": lambda: grid.shift(1),
            "each of 2 faces": lambda: grid.exchange(b"", [0], bytearray(), [0, 0]),
            "needs exactly 3": lambda: grid.exchange(b"a", [1, 2], bytearray(), [0, 0]),
            "shape has 2 entries": lambda: grid.exchange_halo(np.zeros((3, 3))),
            "must have a shape": lambda: grid.exchange_halo(bytearray(3)),
            "width 2": lambda: grid.exchange_halo(np.zeros(3), 2),
            "type of element": lambda: grid.exchange_halo(np.zeros(3, "i4,i4")),
        }.items():
            with pytest.raises((ValueError, TypeError), match=text):
                call()
        grid.barrier()
