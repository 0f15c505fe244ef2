"""Each process group is a job of its own, whose ranks meet through PyTorch's store."""

import os

import torch.distributed as dist
from torch._C._distributed_c10d import Store, _DistributedBackendOptions

from .._start import join_store
from ._group import ProcessGroup


class _Key:
    """One key of PyTorch's store. Anybody who can reach that may read it, so it gets no secret."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def set(self, text: str) -> None:
        self._store.set("tagwire", text)

    def get(self) -> str | None:
        return self._store.get("tagwire").decode() if self._store.check(["tagwire"]) else None


def _on_one_host(options: _DistributedBackendOptions) -> bool:
    """Reports whether the group is the launcher's job, or part of it, and that job is on one host."""
    if options.global_ranks_in_group and dist.is_initialized():
        rank, size = dist.get_rank(), dist.get_world_size()
    elif dist.is_initialized():  # a group with ranks outside the default one
        return False
    else:
        rank, size = options.group_rank, options.group_size
    launched = [os.environ.get(name) for name in ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")]
    return launched == [str(rank), str(size), str(size)]


def create_group(options: _DistributedBackendOptions) -> ProcessGroup:
    rank, size, timeout = options.group_rank, options.group_size, options.timeout.total_seconds()
    comm = join_store(_Key(options.store), rank, size, one_host=_on_one_host(options), timeout=timeout)
    return ProcessGroup(comm, options.global_ranks_in_group)
