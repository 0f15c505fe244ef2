import gc
from pathlib import Path

import numpy as np
import pytest

import tagwire
from conftest import each, python


@pytest.mark.parametrize("dtype", ["int8", np.float16, np.dtype("complex128"), np.int64, bool])
def test_puts_and_gets(comms, dtype):
    def rank(comm):
        after, before = (comm.rank + 1) % 3, (comm.rank + 2) % 3
        with comm.window(2 + comm.rank, dtype) as window:
            local = np.asarray(window.local)
            assert (local.dtype, local.shape, window.count(after)) == (dtype, (2 + comm.rank,), 2 + after)
            sent, got = np.array([1, comm.rank], dtype), np.zeros(2, dtype)
            window.put(sent[:1], after)
            window.iput(sent[1:], after, offset=1)
            window.fence()
            assert np.array_equal(local[:2], np.array([1, before], dtype))
            window.get(got[:1], after)
            window.iget(got[1:], after, offset=1).wait()
            assert np.array_equal(got, sent)

    each(comms, rank)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64", "float32", "float64"])
def test_atomics(comms, dtype):
    def rank(comm):
        with comm.window(4 if comm.rank == 1 else 0, dtype) as window:
            ticket = window.fetch_and_op(1, rank=1)
            won = window.compare_and_swap(0, 7, rank=1, offset=1) == 0
            window.accumulate(np.array([comm.rank + 1], dtype), 1, 2)
            window.iaccumulate(np.array([comm.rank], dtype), 1, 3, tagwire.MAX)
            window.flush(1)
            window.fence()
            assert [window.atomic_load(1, offset) for offset in range(4)] == [3, 7, 6, 2]
            window.fence()
            assert window.fetch_and_op(9, 1, comm.rank, tagwire.REPLACE) == [3, 7, 6][comm.rank]
            return ticket, won

    tickets, winners = zip(*each(comms, rank), strict=True)
    assert (sorted(tickets), sum(winners)) == ([0, 1, 2], 1)


def test_signals(comms):
    def rank(comm):
        with comm.window(3, "uint8") as window:
            with pytest.raises(tagwire.TimeoutError, match="has not reached 1"):
                window.wait_signal(1, timeout=0)
            for other in range(3):
                window.put_signal(bytes([10 + comm.rank]), other, comm.rank, signal=5)
            assert window.wait_signal(3, signal=5) == 3
            assert window.local.tolist() == [10, 11, 12]

    each(comms, rank)


def is_mapped(address):
    mappings = Path("/proc/self/maps").read_text().splitlines()
    return any(line.startswith(f"{address:x}-") and "tagwire-arena" in line for line in mappings)


def test_an_array_outlives_its_window():
    (comm,) = tagwire.local(1)
    with comm, comm.window(1000, np.float64) as window:
        local = np.asarray(window.local)[::2]
        window.put(np.array([1.5]), 0, 2)
    with pytest.raises(tagwire.UsageError, match="the window is closed"):
        window.flush()
    window.close()
    del window
    gc.collect()
    address = local.ctypes.data
    assert local.sum() == 1.5
    assert is_mapped(address)
    del local
    assert not is_mapped(address)


def test_an_exception_aborts_the_window(comms):
    def rank(comm):
        expected = KeyError if comm.rank == 1 else tagwire.AbortedError
        with pytest.raises(expected, match="lost"), comm.window(1, "int32"):
            if comm.rank == 1:
                raise KeyError("lost")
        comm.barrier()

    each(comms, rank)


def test_ranks_disagree_on_the_type(comms):
    def rank(comm):
        with pytest.raises(tagwire.MismatchError, match="float32"):
            comm.window(1, "float32" if comm.rank else "int32")

    each(comms, rank)


def test_bad_arguments():
    (comm,) = tagwire.local(1)
    with comm, comm.window(2, "int32") as window, comm.window(2, "int8") as small:
        for call, error, text in [
            (lambda: comm.window(1, "U3"), TypeError, "not U3"),
            (lambda: comm.window(-1, "int32"), tagwire.InvalidArgumentError, "-1 elements"),
            (lambda: window.put(np.zeros(1), 0), TypeError, "different types"),
            (lambda: small.get(memoryview(b"a").cast("b"), 0), ValueError, "read-only"),
            (lambda: window.put(np.zeros(2, np.int32), 0, 1), tagwire.InvalidArgumentError, "out of range"),
            (lambda: window.count(1), tagwire.InvalidArgumentError, "rank 1"),
            (lambda: window.fetch_and_op(1, 0, op=tagwire.AVG), tagwire.InvalidArgumentError, "not for windows"),
            (lambda: window.fetch_and_op(2**31, 0), OverflowError, "greater than maximum"),
            (lambda: small.atomic_load(0), TypeError, "32 or 64 bits"),
        ]:
            with pytest.raises(error, match=text):
                call()


def test_exit_with_windows_open():
    output = python("""
        from concurrent.futures import ThreadPoolExecutor
        import tagwire
        with ThreadPoolExecutor(2) as pool:
            kept = list(pool.map(lambda comm: comm.window(1, "uint8"), tagwire.local(2)))[0]
        kept.put(b"a", 1)  # whose window has been dropped, and is still open
        kept.flush()
    """).stdout
    assert output == ""
