"""Times send and allreduce beside mpi4py, by turns in the same two processes.

mpiexec -n 2 --bind-to core --mca btl self,sm python benchmark.py
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI

import tagwire

Step = Callable[[], None]
world = MPI.COMM_WORLD


def seconds_each(step: Step, steps: int) -> float:
    world.Barrier()
    began = time.perf_counter()
    for _ in range(steps):
        step()
    return float(world.allreduce(time.perf_counter() - began, MPI.MAX)) / steps


def steps_of(
    size: int, send: Callable[..., Any], recv: Callable[..., Any], allreduce: Callable[..., Any]
) -> list[Step]:
    out, into, peer = np.ones(size // 4, np.float32), np.zeros(size // 4, np.float32), 1 - world.rank

    def ping() -> None:
        send(out, peer, 0)
        recv(into, peer, 0)

    def pong() -> None:
        recv(into, peer, 0)
        send(out, peer, 0)

    return [pong if world.rank else ping, lambda: allreduce(out, into)]


unique_id = world.bcast(tagwire.unique_id() if world.rank == 0 else None)
with tagwire.join(unique_id, world.rank, world.size) as comm:
    for size, steps in (8, 20_000), (1 << 20, 200):
        ours = steps_of(size, comm.send, comm.recv, comm.allreduce)
        theirs = steps_of(size, world.Send, world.Recv, world.Allreduce)
        for name, per_step, pair in zip(("send", "allreduce"), (2, 1), zip(ours, theirs, strict=True), strict=True):
            rounds = [[seconds_each(step, steps) * 1e6 / per_step for step in pair] for _ in range(21)]
            a, b = (statistics.median(times) for times in zip(*rounds, strict=True))
            if world.rank == 0:
                print(f"{name:<9} {size:>7} B: tagwire {a:7.2f} us, mpi4py {b:7.2f} us, ratio {b / a:.2f}")
