"""The sum of sparse tensors, as DistributedDataParallel needs it for sparse embeddings."""

import torch

from .._comm import Comm
from .._request import Request
from ._tensors import Step, count_of, memory_of


def start_sum(comm: Comm, tensor: torch.Tensor, steps: list[Step]) -> list[Request]:
    """Gathers every rank's entries. It first waits to learn how many each has."""
    own = tensor.detach().coalesce()
    entries = torch.empty(comm.size, dtype=torch.int64)
    comm.allgather(memory_of(torch.tensor([own._nnz()])), memory_of(entries))

    def gather(part: torch.Tensor) -> tuple[torch.Tensor, Request]:
        """Gathers a tensor that has a row for each entry."""
        whole = part.new_empty((int(entries.sum()), *part.shape[1:]))
        counts = [count_of(part, rows * part.shape[1:].numel()) for rows in entries.tolist()]
        return whole, comm.iallgatherv(memory_of(part), memory_of(whole), counts)

    indices, first = gather(own.indices().t())
    values, second = gather(own.values())

    def add_up() -> None:
        with torch.no_grad():
            tensor.copy_(torch.sparse_coo_tensor(indices.t(), values, tensor.shape, check_invariants=True).coalesce())

    steps.append(add_up)
    return [first, second]
