"""The ranks of test_torch.py. A case runs on tagwire and then on Gloo, and must give the same results.

Where Gloo lacks an operation, the case checks tagwire's result itself.
"""

import copy
import os
import sys
import tempfile
import traceback
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.checkpoint as checkpoint
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

Op = dist.ReduceOp
RANKS = 4
INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex64, torch.complex128]
compared, checked = [], []


def like_gloo(case):
    compared.append(case)
    return case


def beyond_gloo(case):
    checked.append(case)
    return case


def values(rank, *shape, dtype=torch.float32):
    """Small whole numbers, whose sums and products are exact in any type."""
    numbers = torch.randint(0, 4, (2, *shape), generator=torch.Generator().manual_seed(rank))
    return (numbers[0] + 1j * numbers[1] if dtype.is_complex else numbers[0]).to(dtype)


@like_gloo
def reductions(rank):
    arithmetic, bitwise = [Op.SUM, Op.PRODUCT, Op.MIN, Op.MAX], [Op.BAND, Op.BOR, Op.BXOR]
    for dtypes, ops in (FLOATS, arithmetic), (INTEGERS, arithmetic + bitwise), (COMPLEX, [Op.SUM]):
        for dtype in dtypes:
            for op in ops:
                everywhere, at_root = values(rank, 3, 5, dtype=dtype), values(rank, 7, dtype=dtype)
                dist.all_reduce(everywhere, op)
                dist.reduce(at_root, 1, op)
                yield everywhere, at_root if rank == 1 else None
    for op in Op.MIN, Op.MAX, Op.PRODUCT, *bitwise:
        dist.all_reduce(flags := values(rank, 50, dtype=torch.bool), op)
        yield flags


@like_gloo
def movement(rank):
    for dtype in *INTEGERS, *FLOATS, torch.bool:
        own, blocks = values(rank, 2, 3, dtype=dtype), list(values(rank, RANKS, 2, 3, dtype=dtype))
        gathered, at_root = [torch.empty_like(own) for _ in blocks], [torch.zeros_like(own) for _ in blocks]
        whole, swapped = torch.empty(2, 2 * RANKS, 3, dtype=dtype)
        scattered, copied = torch.empty_like(own), own.clone()
        works = [
            dist.all_gather(gathered, own, async_op=True),
            dist.all_gather_into_tensor(whole, own, async_op=True),
            dist.all_to_all_single(swapped, torch.cat(blocks), async_op=True),
            dist.gather(own, at_root if rank == 2 else None, 2, async_op=True),
            dist.scatter(scattered, blocks if rank == 3 else None, 3, async_op=True),
            dist.broadcast(copied, 1, async_op=True),
        ]
        for work in reversed(works):
            work.wait()
            assert work.is_completed()
        yield gathered, whole, swapped, at_root, scattered, copied


@like_gloo
def uneven_all_to_all(rank):
    sends, receives = list(range(RANKS)), [rank] * RANKS
    dist.all_to_all_single(got := torch.empty(sum(receives), 2), values(rank, sum(sends), 2), receives, sends)
    yield got


@like_gloo
def coalesced_and_sparse(rank):
    tensors = [values(rank, 3), values(rank, 2, 2)]
    with dist.distributed_c10d._coalescing_manager():
        for tensor in tensors:
            dist.all_reduce(tensor)
    gathered = [[torch.empty_like(tensor) for tensor in tensors] for _ in range(RANKS)]
    dist.all_gather_coalesced(gathered, tensors)
    dist.all_reduce(sparse := (values(rank, 6, 2) * (rank > 0)).to_sparse(1))
    yield tensors, gathered, sparse.to_dense()


@like_gloo
def objects_and_functional_collectives(rank):
    dist.all_gather_object(gathered := [None] * RANKS, {"rank": "x" * rank})
    dist.broadcast_object_list(copied := [rank, "text"], 2)
    assert gathered[3] == {"rank": "xxx"} and copied == [2, "text"]
    world = dist.group.WORLD
    yield functional.all_reduce(values(rank, 4), "sum", world) + 0
    yield functional.all_gather_tensor(values(rank, 4), 0, world) + 0
    yield functional.reduce_scatter_tensor(values(rank, 8), "sum", 0, world) + 0
    yield functional.all_to_all_single(values(rank, 8), None, None, world) + 0


@like_gloo
def the_groups_own_methods_and_wrapped_tensors(rank):
    world = dist.group.WORLD
    dist.all_reduce(wrapped := functional.all_reduce(values(rank, 4), "sum", world))
    world.allreduce(greatest := values(rank, 4), op=Op.MAX).wait()
    world.allgather(gathered := list(torch.empty(RANKS, 4)), values(rank, 4)).wait()
    world.reduce(total := values(rank, 4), 0).wait()
    world.reduce_scatter(block := torch.empty(2), list(values(rank, RANKS, 2))).wait()
    yield wrapped + 0, greatest, gathered, total if rank == 0 else None, block


@like_gloo
def subgroups_and_any_source(rank):
    odd = dist.new_group([1, 3])
    if rank in (1, 3):
        dist.all_reduce(total := values(rank, 3), group=odd)
        yield total
        if rank == 3:
            dist.send(total, 1, group=odd, tag=9)
        else:
            yield dist.recv(total, group=odd, tag=9)
    if rank > 0:
        dist.send(torch.tensor([rank]), 0, tag=5)
    else:
        got = torch.zeros(1, dtype=torch.int64)
        yield sorted((dist.recv(got, tag=5), got.item()) for _ in range(1, RANKS))


@like_gloo
def futures_and_barriers(rank):
    def again(first):
        return dist.all_reduce(first.value()[0], async_op=True).get_future().wait()[0]

    yield dist.all_reduce(values(rank, 9), async_op=True).get_future().then(again).wait()
    dist.all_gather(never_awaited := list(torch.zeros(RANKS, 2)), values(rank, 2), async_op=True)
    dist.barrier()
    yield never_awaited


@like_gloo
def pipeline(rank):
    torch.manual_seed(rank)
    stage, activations = nn.Linear(4, 4), values(rank, 2, 4)
    for _ in range(5):
        received = torch.empty_like(activations)
        transfers = [
            dist.P2POp(dist.isend, stage(activations).detach(), (rank + 1) % RANKS),
            dist.P2POp(dist.irecv, received, (rank - 1) % RANKS),
        ]
        for work in dist.batch_isend_irecv(transfers):
            work.wait()
        activations = received
    yield activations


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 8))


def train(model, batches, optimizer=None):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.05)
    for batch in batches:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    return [p.full_tensor() if hasattr(p, "full_tensor") else p.detach() for p in model.parameters()]


@like_gloo
def ddp(rank):
    batches = values(rank, 5, 4, 8)
    for options in {}, {"static_graph": True}, {"find_unused_parameters": True}, {"bucket_cap_mb": 1e-4}:
        yield train(DistributedDataParallel(network(rank), **options), batches)
    model = DistributedDataParallel(network(rank))
    yield train(model, batches, ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.05))
    torch.manual_seed(0)
    yield train(DistributedDataParallel(nn.Embedding(4, 3, sparse=True)), batches.long())


@like_gloo
def ddp_with_hooks(rank):
    low_rank = powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2, min_compression_rate=0.5)
    for state, hook in (None, default_hooks.allreduce_hook), (low_rank, powerSGD_hook.powerSGD_hook):
        model = DistributedDataParallel(network(rank))
        model.register_comm_hook(state, hook)
        yield train(model, values(rank, 5, 4, 8))


@like_gloo
def ddp_with_uneven_inputs(rank):
    model = DistributedDataParallel(network(rank))
    with model.join():
        parameters = train(model, values(rank, 2 + rank, 4, 8))
    yield parameters


@like_gloo
def forked_data_loaders(rank):
    loader = torch.utils.data.DataLoader(values(rank, 12, 8), 4, num_workers=2, multiprocessing_context="fork")
    model = DistributedDataParallel(network(rank))
    for _ in range(2):
        yield copy.deepcopy(train(model, loader))


@like_gloo
def fsdp2_and_checkpoints(rank):
    model = network()
    for module in model[0], model[2], model:
        fully_shard(module, mesh=init_device_mesh("cpu", (RANKS,)))
    yield train(model, values(rank, 3, 4, 8))
    with tempfile.TemporaryDirectory() as own:
        dist.broadcast_object_list(folder := [own])
        checkpoint.save(model.state_dict(), checkpoint_id=folder[0])
        train(model, values(rank, 1, 4, 8))
        checkpoint.load(model.state_dict(), checkpoint_id=folder[0])
        dist.barrier()
    yield train(model, [])


@like_gloo
def device_mesh(rank):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("data", "tensor"))
    model = parallelize_module(network(), mesh["tensor"], {"0": ColwiseParallel(), "2": RowwiseParallel()})
    yield train(fully_shard(model, mesh=mesh["data"]), values(rank // 2, 3, 4, 8))


def of_all(*shape, **options):
    return torch.stack([values(rank, *shape, **options) for rank in range(RANKS)])


@beyond_gloo
def averages_and_premultiplied_sums(rank):
    dist.all_reduce(mean := values(rank, 5), Op.AVG)
    assert mean.equal(of_all(5).mean(0))
    for factor in float(rank), torch.tensor([float(rank)]):
        dist.reduce_scatter_tensor(block := torch.empty(2), values(rank, 8), dist._make_nccl_premul_sum(factor))
        assert block.equal((of_all(8) * torch.arange(RANKS)[:, None]).sum(0).chunk(RANKS)[rank])


@beyond_gloo
def uneven_lists(rank):
    counts = list(range(RANKS))
    dist.reduce_scatter(block := torch.empty(rank), list(values(rank, 6).split(counts)))
    assert block.equal(of_all(6).sum(0).split(counts)[rank])
    dist.all_gather(gathered := list(torch.empty(6).split(counts)), values(rank, rank))
    assert all(got.equal(values(r, r)) for r, got in enumerate(gathered))
    dist.all_to_all(swapped := list(torch.empty(RANKS, rank)), list(values(rank, 6).split(counts)))
    assert all(got.equal(values(r, 6).split(counts)[rank]) for r, got in enumerate(swapped))


@beyond_gloo
def other_dtypes(rank):
    for dtype in torch.int16, torch.float8_e4m3fn:
        dist.all_reduce(total := values(rank, 5).to(dtype))
        assert total.float().equal(of_all(5).sum(0))
        dist.all_gather(gathered := list(torch.empty(RANKS, 5, dtype=dtype)), values(rank, 5).to(dtype))
        assert torch.stack(gathered).float().equal(of_all(5))
    for dtype in COMPLEX:
        dist.all_to_all_single(swapped := torch.empty(RANKS, dtype=dtype), values(rank, RANKS, dtype=dtype))
        assert swapped.equal(of_all(RANKS, dtype=dtype)[:, rank])
        dist.group.WORLD.allreduce([total := values(rank, 5, dtype=dtype).conj()]).wait()
        assert total.equal(of_all(5, dtype=dtype).sum(0).conj())
    dist.all_reduce(flags := values(rank, 50, dtype=torch.bool))
    assert flags.view(torch.uint8).equal(of_all(50, dtype=torch.bool).any(0).to(torch.uint8))


@beyond_gloo
def any_layout(rank):
    matrix = nn.Parameter(values(rank, 3, 4))
    dist.all_reduce(matrix[:, 1])
    assert matrix[:, 1].equal(of_all(3, 4).sum(0)[:, 1]) and matrix[:, 0].equal(values(rank, 3, 4)[:, 0])
    dist.broadcast(transposed := values(rank, 3, 4).t(), 2)
    assert transposed.equal(values(2, 3, 4).t())
    dist.all_gather_into_tensor(whole := torch.empty(RANKS), values(rank, 1)[0])
    assert whole.equal(of_all(1)[:, 0])
    with torch.inference_mode():
        column = values(rank, 3, 2)[:, 0]
    dist.all_reduce(column, async_op=True).get_future().wait()
    assert column.equal(of_all(3, 2).sum(0)[:, 0])


@beyond_gloo
def a_late_rank_leaves_futures_to_the_thread(rank):
    def again(first):
        return dist.all_reduce(first.value()[0], async_op=True).get_future().wait()[0]

    if rank == 3:  # it begins only once the others have their futures
        for other in range(3):
            dist.recv(torch.zeros(1), other)
    future = dist.all_reduce(torch.ones(1), async_op=True).get_future().then(again)
    if rank < 3:
        assert not future.done()
        dist.send(torch.zeros(1), 3)
    assert future.wait() == RANKS * RANKS


@beyond_gloo
def a_mismatch_is_named(rank):
    group = dist.new_group([1, 2])
    if rank in (1, 2):
        with pytest.raises(RuntimeError, match=r"count 1, float32.*global ranks \[1, 2\]") as caught:
            dist.all_reduce(torch.zeros(rank), group=group)
        assert "count 2" in str(caught.value)


@beyond_gloo
def a_timeout_is_named_through_ddp(rank):
    group = dist.new_group(timeout=timedelta(seconds=60))
    model = DistributedDataParallel(network(), process_group=group)
    group.set_timeout(timedelta(seconds=0.3))
    if rank != 2:
        with pytest.raises(RuntimeError, match="rank 2"):
            train(model, values(rank, 1, 4, 8))
    dist.barrier()
    if rank == 0:
        with pytest.raises(TimeoutError, match="rank 1 with tag 0"):
            dist.irecv(torch.zeros(1), 1).wait(timedelta(seconds=0.01))
    dist.barrier()


def main():
    store, rank, _ = next(dist.rendezvous("env://"))
    results = {}
    for backend in "tagwire", "gloo":
        dist.init_process_group(backend, store=dist.PrefixStore(backend, store), rank=rank, world_size=RANKS)
        for case in compared + checked * (backend == "tagwire"):
            try:
                got = list(case(rank) or [])
                if backend == "gloo":
                    torch.testing.assert_close(results[case], got, rtol=1e-4, atol=1e-5)
            except Exception:
                sys.exit(f"{case.__name__} failed on rank {rank} with {backend}:\n{traceback.format_exc()}")
            results[case] = got
        if backend == "tagwire":
            dist.destroy_process_group()
    # Gloo's destructor can deadlock with its own threads over the GIL, so the ranks leave without it.
    print(f"rank {rank} passed {len(results)} cases", flush=True)
    store.set(f"done {rank}", "")
    store.wait([f"done {r}" for r in range(RANKS)])
    os._exit(0)


if __name__ == "__main__":
    main()
