"""The ranks of a job in which rank 1 is killed, while its data loader lives on, until torchrun has restarted it."""

import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

signal.signal(signal.SIGTERM, signal.SIG_IGN)  # torchrun must not end the others before they have noticed
dist.init_process_group("tagwire")
rank, died_at = dist.get_rank(), Path(sys.argv[1])
first_attempt = os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
loader = torch.utils.data.DataLoader(torch.ones(40, 4), num_workers=1, multiprocessing_context="fork")
try:
    for step, batch in enumerate(loader):
        if first_attempt and rank == 1 and step == 5:
            died_at.write_text(str(time.monotonic()))
            os.kill(os.getpid(), signal.SIGKILL)
        model(batch).sum().backward()
except RuntimeError as error:
    seconds = time.monotonic() - float(died_at.read_text())
    os.write(1, f"rank {rank} heard after {seconds:.2f} s: {str(error)!r}\n".encode())
    os._exit(1)
os.write(1, f"rank {rank} finished\n".encode())
