"""Training on several GPUs of one node: a process for each, with the model sharded by FSDP."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed, nn

from probcoupling.models.hardware import CPU, Hardware

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Workers:
    """This process's place among those that train one model. By default it is alone on a CPU."""

    hardware: Hardware = CPU
    rank: int = 0
    count: int = 1
    sharded: bool = False

    @property
    def device(self) -> torch.device:
        return self.hardware.place(self.rank)

    def gather(self, value: T) -> list[T]:
        """Every worker's `value`, once all have got here."""
        values = [value] * self.count
        if self.sharded:
            distributed.all_gather_object(values, value)
        return values

    def shard(self, model: nn.Module) -> nn.Module:
        """Leave each worker a part of every weight, gathered a layer at a time when needed.

        Only the first worker's model needs values, and they may be in the host's memory. They
        reach the GPUs a layer at a time, so no GPU ever holds the whole model.
        """
        if not self.sharded:
            return model
        from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

        mesh = distributed.init_device_mesh(self.hardware.device, (self.count,))
        policy = MixedPrecisionPolicy(param_dtype=self.hardware.dtype, reduce_dtype=torch.float32)
        for module in model.modules():
            for name, buffer in list(module.named_buffers(recurse=False)):
                setattr(module, name, self._from_first(buffer))
        lists = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
        layers = max(lists, key=lambda found: sum(weight.numel() for weight in found.parameters()))
        for unit in (*layers, model):
            for weight in unit.parameters():
                if not hasattr(weight, "to_local"):
                    values = nn.Parameter(self._from_first(weight), weight.requires_grad)
                    torch.utils.swap_tensors(weight, values)
            fully_shard(unit, mesh=mesh, mp_policy=policy, reshard_after_forward=True)
        return model

    def _from_first(self, tensor: torch.Tensor) -> torch.Tensor:
        """The first worker's values of `tensor`, on this worker's device."""
        dtype = getattr(torch, self.gather(str(tensor.dtype).removeprefix("torch."))[0])
        values = torch.empty(tensor.shape, dtype=dtype, device=self.device)
        if self.rank == 0:
            values.copy_(tensor.detach())
        distributed.broadcast(values, 0)
        return values

    def reshard(self, model: Any) -> None:
        """After a forward pass with no backward, FSDP may still hold the outermost weights."""
        if self.sharded:
            model.reshard()


def local_part(tensor: Any) -> torch.Tensor:
    tensor = tensor.detach()
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


def whole(tensor: Any) -> torch.Tensor:
    """All workers must ask for the same tensors in the same order."""
    tensor = tensor.detach()
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def run_sharded(
    work: Callable[[Workers], None], hardware: Hardware, count: int, threads: int
) -> None:
    """Run `work`, which must pickle, in `count` new processes. If one fails, all are stopped."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = (work, hardware, count, max(1, threads // count), f"file://{folder}/meeting")
        torch.multiprocessing.spawn(_worker, arguments, nprocs=count, daemon=True)


def _worker(
    rank: int,
    work: Callable[[Workers], None],
    hardware: Hardware,
    count: int,
    threads: int,
    meeting: str,
) -> None:
    workers = Workers(hardware=hardware, rank=rank, count=count, sharded=True)
    os.environ.update(LOCAL_RANK=str(rank), OMP_NUM_THREADS=str(threads))
    torch.set_num_threads(threads)
    if hardware.device == "cuda":
        torch.cuda.set_device(workers.device)
    distributed.init_process_group(
        "nccl" if hardware.device == "cuda" else "gloo",
        init_method=meeting,
        rank=rank,
        world_size=count,
        timeout=timedelta(hours=2),  # the others wait while one reads or writes tens of gigabytes
    )
    work(workers)
    distributed.barrier()
    distributed.destroy_process_group()
