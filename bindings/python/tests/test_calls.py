import gc
import threading
import weakref

import numpy as np
import pytest

import tagwire
from conftest import each


@pytest.mark.parametrize("blocking", [True, False])
def test_every_collective(comms, blocking):
    counts, offsets = [2, 0, 1], [0, 2, 2, 3]
    inputs = np.array([[1, 10, 100], [2, 20, 200], [3, 30, 300]])

    def rank(comm):
        r, own = comm.rank, inputs[comm.rank].copy()
        block = slice(offsets[r], offsets[r + 1])

        def gives(want, name, *args, **options):
            out = np.full(np.shape(want), -1)
            args = [out if arg is ... else arg for arg in args]
            if blocking:
                getattr(comm, name)(*args, **options)
            else:
                getattr(comm, "i" + name)(*args, **options).wait()
            np.testing.assert_array_equal(out, want, name)

        gives([], "barrier")
        gives(inputs.sum(0), "allreduce", own, ...)
        gives(inputs.max(0) if r == 1 else [], "reduce", own, ..., tagwire.MAX, root=1)
        gives(inputs.cumprod(0)[r], "scan", own, ..., tagwire.PROD)
        gives(inputs[:r].sum(0) if r else [-1] * 3, "exscan", own, ...)
        gives(inputs.sum(0)[r : r + 1], "reduce_scatter", own, ...)
        gives([] if r == 2 else inputs[2], "bcast", own if r == 2 else ..., root=2)
        gives(inputs, "allgather", own, ...)
        gives(inputs[:, r], "alltoall", own, ...)
        gives(inputs if r == 0 else [], "gather", own, ... if r == 0 else None)
        gives(inputs[1, r : r + 1], "scatter", own if r == 1 else None, ..., root=1)
        gives(inputs.min(0)[block], "reduce_scatterv", own, counts, ..., tagwire.MIN)
        gives([1, 10, 3], "allgatherv", own[: counts[r]], ..., np.array(counts))
        gives(inputs[:, block], "alltoallv", own, counts, ..., [counts[r]] * 3)
        gives([1, 10, 3] if r == 1 else [], "gatherv", own[: counts[r]], ..., counts if r == 1 else None, root=1)
        gives(inputs[1, block], "scatterv", own, counts, ..., root=1)
        comm.allreduce(own)
        np.testing.assert_array_equal(own, inputs.sum(0))

    each(comms, rank)


NUMBERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"]


@pytest.mark.parametrize(
    ("dtype", "op", "fold"),
    [
        *((dtype, tagwire.MIN, np.min) for dtype in NUMBERS),
        *((dtype, tagwire.PROD, np.prod) for dtype in ("complex64", "complex128")),
        ("float32", tagwire.AVG, np.mean),
        ("float64", tagwire.premul_sum(0.5), lambda a, axis: a.sum(axis) / 2),
        ("int32", tagwire.BAND, np.bitwise_and.reduce),
        ("int32", tagwire.BOR, np.bitwise_or.reduce),
        ("int32", tagwire.BXOR, np.bitwise_xor.reduce),
        ("bool", tagwire.LAND, np.logical_and.reduce),
        ("bool", tagwire.LOR, np.logical_or.reduce),
        ("bool", tagwire.LXOR, np.logical_xor.reduce),
    ],
)
def test_types_and_operators(comms, dtype, op, fold):
    inputs = np.random.default_rng(1).integers(-3, 4, (3, 100)).astype(dtype)
    results = inputs.copy()
    tagwire.wait_all(comm.iallreduce(results[comm.rank], op=op) for comm in comms)
    np.testing.assert_allclose(results[0], fold(inputs, axis=0), rtol=1e-6)


def test_messages(comms):
    def rank(comm):
        to, source = (comm.rank + 1) % 3, (comm.rank + 2) % 3
        got = np.zeros(4)
        assert comm.sendrecv(np.full(2, 1.5), to, 4, got, source) == (source, 4, 2)
        assert got.tolist() == [1.5, 1.5, 0, 0]

        for tag in range(5, 9):
            comm.send(np.arange(3, dtype=np.int16), to, tag)
        message = comm.probe()
        assert (message.source, message.tag, message.nbytes) == (source, 5, 6)
        assert comm.recv(bytearray(6)).tag == 6
        assert message.recv(np.zeros(3, np.int16)).count == 3
        with pytest.raises(tagwire.UsageError):
            message.recv(bytearray(6))
        with pytest.raises(tagwire.TruncatedError):
            comm.recv(bytearray(2), source, 7)
        with pytest.raises(tagwire.MismatchError, match="int16"):
            comm.recv(got, source, 8)
        comm.send(got, tagwire.NO_RANK)

    each(comms, rank)


@pytest.mark.parametrize("send", [(np.zeros(4)[::2], 1, 0), (b"", 3, 0), (b"", 1, -1)])
def test_a_batch_with_a_wrong_send_takes_no_message(comms, send):
    comms[1].send(b"x", 0)
    with pytest.raises(ValueError, match=r"contiguous|out of range"):
        comms[0].sendrecv(*send, bytearray(1))
    assert comms[0].recv(bytearray(1)).source == 1


def test_split_and_shrink(comms):
    def rank(comm):
        part = comm.split(None if comm.rank == 1 else 7, -comm.rank)
        with comm.shrink() as same:
            assert (same.rank, same.size, same.local_rank, comm.failed_ranks) == (comm.rank, 3, comm.rank, [])
        if part:
            with part:
                return part.rank, part.size

    assert each(comms, rank) == [(1, 2), None, (0, 2)]


def test_grow(comms):
    unique_id = tagwire.unique_id()

    def rank(comm):
        with comm.grow(unique_id, 4) if comm else tagwire.join(unique_id, 3, 4) as grown:
            grown.barrier()
            return grown.rank, grown.is_newcomer

    assert each([*comms, None], rank) == [(0, False), (1, False), (2, False), (3, True)]
    with pytest.raises(ValueError, match="128 bytes, not 2"):
        comms[0].grow(b"id", 4)


def test_timeouts_say_what_was_awaited(comms):
    request = comms[0].irecv(bytearray(1), 1, 5)
    assert not request.test(0.06)
    for _ in range(2):
        with pytest.raises(TimeoutError, match="rank 1 with tag 5"):
            request.wait(0.01)
    with pytest.raises(tagwire.TimeoutError, match="rank 1 with any tag"):
        comms[0].probe(1, timeout=0.01)
    comms[0].timeout = 0.01
    with pytest.raises(tagwire.TimeoutError, match=r"ranks? [12]"):
        comms[0].barrier()
    with pytest.raises(tagwire.AbortedError, match="rank 0: Barrier") as caught:
        comms[1].recv(None, 0)
    assert caught.value.rank == 0
    with pytest.raises(tagwire.TimeoutError, match="rank 1"):
        tagwire.join(tagwire.unique_id(), 0, 2, timeout=0.5)


def test_wait_all_notices_a_later_failure(comms):
    never, failing = comms[0].irecv(bytearray(1), 1), comms[0].isend(b"x", 9)
    with pytest.raises(tagwire.InvalidArgumentError, match="rank 9"):
        tagwire.wait_all([never, failing])
    with pytest.raises(tagwire.CancelledError):
        never.wait()


def test_an_exception_reaches_the_other_ranks(comms):
    with pytest.raises(KeyError), comms[1]:
        raise KeyError("100%s")
    with pytest.raises(tagwire.Error, match="KeyError: '100%s'") as caught:
        comms[0].barrier()
    assert caught.value.rank == 1
    comms[1].close()
    with pytest.raises(tagwire.UsageError):
        comms[1].barrier()


def test_a_dropped_request_keeps_its_buffer_until_it_completes(comms):
    sent = np.arange(1 << 20)
    alive = weakref.ref(sent)
    comms[0].isend(sent, 1)
    del sent
    gc.collect()
    assert alive() is not None
    got = np.zeros(1 << 20, int)
    comms[1].recv(got)
    assert got[-1] == len(got) - 1
    comms[0].close()
    assert alive() is None


def test_a_buffer_cannot_be_resized_under_a_request(comms):
    buf = bytearray(4)
    request = comms[0].irecv(buf, 1)
    with pytest.raises(BufferError):
        buf.clear()
    comms[1].send(b"abcd", 0)
    request.wait()
    buf += b"e"
    assert buf == b"abcde"


def test_several_threads_may_wait_for_one_request(comms):
    request, statuses = comms[0].irecv(bytearray(1), 1), []
    threads = [threading.Thread(target=lambda: statuses.append(request.wait())) for _ in range(4)]
    for thread in threads:
        thread.start()
    assert not request.test(0.1)
    comms[1].send(b"x", 0, 3)
    for thread in threads:
        thread.join()
    assert statuses == [(1, 3, 1)] * 4


def test_shared_memory_lasts_as_long_as_its_arrays(comms):
    arrays = [np.frombuffer(tagwire.alloc(1 << 20), np.float32) for _ in comms]
    gc.collect()
    for array in arrays:
        array += 1
    tagwire.wait_all(comm.iallreduce(array) for comm, array in zip(comms, arrays, strict=True))
    assert (arrays[0] == 3).all()
    assert len(tagwire.alloc(0)) == 0
    with pytest.raises(ValueError, match="-1"):
        tagwire.alloc(-1)


class Store:
    text = None

    def set(self, text):
        self.text = text

    def get(self):
        return self.text


def test_ranks_meet_at_a_store():
    store = Store()

    def rank(r):
        with tagwire.join_store(store, r, 2, one_host=True) as comm:
            return comm.rank

    assert each(range(2), rank) == [0, 1]
    store.get = lambda: 1 / 0
    with pytest.raises(tagwire.Error, match="store") as caught:
        rank(1)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_peek_leaves_a_message_that_only_its_communicator_sees():
    with tagwire.local(1)[0] as comm, comm.dup() as dup:
        sent = dup.isend(b"abc", 0, 7)
        assert dup.peek() == dup.try_peek(0, 7) == (0, 7, 3)
        assert comm.try_peek() is None
        assert comm.try_probe() is None
        with pytest.raises(tagwire.TimeoutError, match="any rank with tag 7"):
            comm.peek(tag=7, timeout=0.001)
        assert dup.try_probe().recv(bytearray(3)) == (0, 7, 3)
        assert dup.try_peek() is None
        sent.wait()
