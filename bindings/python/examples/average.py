"""Ranks average their arrays, and rank 0 hears from the others. Start it with: tagwire run -n 4 python average.py"""

import numpy as np

import tagwire

with tagwire.init() as comm:
    values = np.full(1000, float(comm.rank))
    comm.allreduce(values, op=tagwire.AVG)

    if comm.rank > 0:
        comm.send(b"done" * comm.rank, dest=0)
    else:
        for _ in range(1, comm.size):
            message = comm.probe()
            message.recv(bytearray(message.nbytes))
        print(f"the average over {comm.size} ranks is {values[0]}")
