"""Trains a model with DistributedDataParallel. Start it with: torchrun --nproc-per-node 2 train.py"""

import torch
import torch.distributed as dist

dist.init_process_group("tagwire")
torch.manual_seed(dist.get_rank())
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(100):
    batch = torch.randn(32, 4)
    loss = torch.nn.functional.mse_loss(model(batch), batch.sum(1, keepdim=True))
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()
if dist.get_rank() == 0:
    print(f"the loss is {loss.item():.3f}")
dist.destroy_process_group()
