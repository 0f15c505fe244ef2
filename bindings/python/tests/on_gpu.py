"""Tests of GPU memory. A Go test runs them, since it has a stand-in for the driver.

This PyTorch has no CUDA, so a tensor on the CPU is made to describe memory on the GPU.
"""

import ctypes
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.distributed as dist

import tagwire.torch
from conftest import each

cuda = ctypes.CDLL("libcuda.so.1")
COUNT = 50_000
BYTES = ctypes.c_size_t(4 * COUNT)


def made_by(function, *arguments):
    handle = ctypes.c_void_p()
    assert function(ctypes.byref(handle), *arguments) == 0
    return handle


class Memory:
    """Floats on the GPU, with a stream of their own."""

    def __init__(self, values):
        assert cuda.cuInit(0) == cuda.cuCtxPushCurrent_v2(made_by(cuda.cuDevicePrimaryCtxRetain, 0)) == 0
        self.stream = made_by(cuda.cuStreamCreate, 1)
        self.pointer = made_by(cuda.cuMemAlloc_v2, BYTES)
        self.pinned = made_by(cuda.cuMemHostAlloc, BYTES, 0)
        self.host = np.ctypeslib.as_array(ctypes.cast(self.pinned, ctypes.POINTER(ctypes.c_float)), (COUNT,))
        self.host[:] = values
        assert cuda.cuMemcpyHtoDAsync_v2(self.pointer, self.pinned, BYTES, self.stream) == 0

    def download(self):
        assert cuda.cuMemcpyDtoHAsync_v2(self.pinned, self.pointer, BYTES, self.stream) == 0
        assert cuda.cuStreamSynchronize(self.stream) == 0
        return self.host

    def __dlpack__(self):
        assert cuda.cuStreamSynchronize(self.stream) == 0
        capsule = self.host.__dlpack__()
        get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
        get_pointer.restype, get_pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        tensor = get_pointer(capsule, b"dltensor")
        ctypes.c_void_p.from_address(tensor).value = self.pointer.value
        ctypes.c_int32.from_address(tensor + 8).value = 2  # on a CUDA device
        return capsule


class DeviceTensor(torch.Tensor):
    is_cpu, is_cuda = False, True

    @property
    def device(self):
        return self.memory

    def data_ptr(self):
        return self.memory.pointer.value


def test_dlpack_gives_memory_on_a_gpu(comms):
    def rank(comm):
        memory = Memory(np.arange(COUNT) + comm.rank)
        with pytest.raises(TypeError, match="on a GPU"):
            comm.allreduce(memory, np.zeros(COUNT, np.float32))
        comm.allreduce(memory)
        np.testing.assert_array_equal(memory.download(), 3 * np.arange(COUNT) + 3)

    each(comms, rank)


def test_a_tensor_passes_its_pointer_and_current_stream(comms, monkeypatch):
    monkeypatch.setattr(torch.cuda, "current_stream", lambda memory: SimpleNamespace(cuda_stream=memory.stream.value))

    def rank(comm):
        tensor = torch.zeros(COUNT).as_subclass(DeviceTensor)
        tensor.memory = Memory(np.arange(COUNT) + comm.rank)
        group = tagwire.torch.ProcessGroup(comm, [])
        group.allreduce([tensor], dist.ReduceOp.MAX).wait()
        np.testing.assert_array_equal(tensor.memory.download(), np.arange(COUNT) + 2)
        group.shutdown()

    each(comms, rank)
