import array
import ctypes

import numpy as np
import pytest
import torch

import tagwire


class OnlyDLPack:
    def __init__(self, wrapped):
        self.__dlpack__ = wrapped.__dlpack__


class OldDLPack:
    def __init__(self, wrapped):
        self.__dlpack__ = lambda: wrapped.__dlpack__()


def read_only(a):
    a.flags.writeable = False
    return a


@pytest.mark.parametrize(
    "wrap", [lambda a: a, memoryview, OnlyDLPack, OldDLPack, torch.from_numpy, np.ctypeslib.as_ctypes]
)
def test_the_objects_own_memory_is_used(comms, wrap):
    arrays = [np.arange(12, dtype=np.float32).reshape(4, 3)[1:] for _ in comms]
    tagwire.wait_all(comm.iallreduce(wrap(a)) for comm, a in zip(comms, arrays, strict=True))
    assert arrays[0].ravel().tolist() == [3 * i for i in range(3, 12)]


def test_bfloat16_comes_through_dlpack(comms):
    tensors = [torch.full((5,), 1.5, dtype=torch.bfloat16) for _ in comms]
    tagwire.wait_all(comm.iallreduce(t) for comm, t in zip(comms, tensors, strict=True))
    assert tensors[0].tolist() == [4.5] * 5


@pytest.mark.parametrize(
    "sent",
    [
        b"bytes",
        array.array("d", [1, 2]),
        np.float64(2.5),
        read_only(np.arange(3)),
        np.array([(1, 2.5)], [("Owner", "i4"), ("Price", "f8")]),
        np.array(["text"]),
        np.zeros((0, 3)),
    ],
)
def test_what_can_be_sent(comms, sent):
    comms[0].send(sent, 1)
    got = bytearray(memoryview(sent).nbytes)
    comms[1].recv(got)
    assert got == memoryview(sent).tobytes()


@pytest.mark.parametrize(
    ("error", "text", "call"),
    [
        (ValueError, "read-only", lambda c: c.recv(b"abc")),
        (ValueError, "read-only", lambda c: c.allreduce(read_only(np.zeros(3)))),
        (ValueError, "read-only", lambda c: c.recv(OnlyDLPack(read_only(np.zeros(3))))),
        (ValueError, "read-only", lambda c: c.bcast(b"abc", root=1)),
        (ValueError, "not contiguous", lambda c: c.send(np.zeros(6)[::2], 1)),
        (ValueError, "not contiguous", lambda c: c.send(np.zeros((2, 3)).T, 1)),
        (ValueError, "not contiguous", lambda c: c.send(torch.zeros(2, 3).t(), 1)),
        (TypeError, "objects", lambda c: c.send(np.array([print]), 1)),
        (TypeError, "objects", lambda c: c.recv(np.zeros(1, [("a", "i4"), ("b", "O")]))),
        (TypeError, "pointers", lambda c: c.send(ctypes.c_void_p(1), 1)),
        (TypeError, "big-endian", lambda c: c.allreduce(np.zeros(3, ">f4"))),
        (TypeError, "cannot reduce", lambda c: c.allreduce(np.array(["a"]))),
        (TypeError, "different types", lambda c: c.allreduce(np.zeros(3), np.zeros(3, np.int64))),
        (TypeError, "list", lambda c: c.send([1, 2], 1)),
        (TypeError, "tuple", lambda c: c.send((1, 2, 3, 4, 5, 6), 1)),
        (TypeError, "tagwire.SUM", lambda c: c.allreduce(np.zeros(3), op="sum")),
        (TypeError, "integer", lambda c: c.send(b"", "1")),
        (ValueError, "out of range", lambda c: c.send(b"", 1, 2**32)),
        (ValueError, "out of range", lambda c: c.send(b"", 3)),
        (ValueError, "needs exactly 3", lambda c: c.allreduce(np.zeros(3), np.zeros(2))),
        (ValueError, "needs exactly 6", lambda c: c.allgather(np.zeros(2), np.zeros(2))),
        (ValueError, "needs exactly 6", lambda c: c.gather(np.zeros(2), None)),
        (ValueError, "needs exactly 6", lambda c: c.scatter(np.zeros(2), np.zeros(2))),
        (ValueError, "needs exactly 6", lambda c: c.alltoall(np.zeros(4), np.zeros(4))),
        (ValueError, "each of 3 ranks", lambda c: c.allgatherv(np.zeros(1), np.zeros(2), [1, 1])),
        (ValueError, "each of 3 ranks", lambda c: c.gatherv(np.zeros(1), np.zeros(3), None)),
        (ValueError, r"recvcounts\[2\] is -1", lambda c: c.allgatherv(np.zeros(1), np.zeros(1), [1, 1, -1])),
        (ValueError, "timeout", lambda c: c.isend(b"", tagwire.NO_RANK).wait(-1)),
    ],
)
def test_a_wrong_argument_is_a_clear_error_and_starts_nothing(comms, error, text, call):
    with pytest.raises(error, match=text):
        call(comms[0])
    tagwire.wait_all(comm.ibarrier() for comm in comms)
