"""PyTorch's entry point, which runs at the end of every "import torch" and so must be light."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch._C._distributed_c10d import ProcessGroup, _DistributedBackendOptions


def register() -> None:
    """Makes "tagwire" a backend of torch.distributed."""
    import torch.distributed as dist

    if dist.is_available() and "tagwire" not in dist.Backend.backend_list:
        dist.Backend.register_backend("tagwire", _create, extended_api=True, devices=["cpu", "cuda"])


def _create(options: _DistributedBackendOptions, _: object) -> ProcessGroup:
    from .torch._start import create_group

    return create_group(options)
