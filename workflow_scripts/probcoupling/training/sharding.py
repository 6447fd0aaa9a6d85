"""Training on several GPUs of one node: a process for each, with the model sharded by FSDP."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed, nn

from probcoupling.models.loading import pick_dtype

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Workers:
    """This process's place among those that train one model. By default it is alone."""

    rank: int = 0
    count: int = 1
    sharded: bool = False

    def gather(self, value: T) -> list[T]:
        """Every worker's `value`, once all have got here."""
        values = [value] * self.count
        if self.sharded:
            distributed.all_gather_object(values, value)
        return values

    def shard(self, model: nn.Module) -> nn.Module:
        """Leave each worker a part of every weight, gathered a layer at a time when needed."""
        if not self.sharded:
            return model
        from accelerate import Accelerator, FullyShardedDataParallelPlugin
        from accelerate.utils import fsdp2_prepare_model
        from torch.distributed.fsdp import MixedPrecisionPolicy

        plugin = FullyShardedDataParallelPlugin(
            fsdp_version=2,
            auto_wrap_policy="transformer_based_wrap",
            transformer_cls_names_to_wrap=[type(model.get_submodule("body.layers.0")).__name__],
            reshard_after_forward=True,
            cpu_ram_efficient_loading=False,
            mixed_precision_policy=MixedPrecisionPolicy(
                param_dtype=pick_dtype(), reduce_dtype=torch.float32
            ),
        )
        accelerator = Accelerator(cpu=not torch.cuda.is_available(), mixed_precision="no")
        # `accelerator.prepare` shards on GPUs only; this way the tests on CPUs take the same path.
        accelerator.state.fsdp_plugin = plugin
        return fsdp2_prepare_model(accelerator, model)

    def reshard(self, model: Any) -> None:
        """After a forward pass with no backward, FSDP still holds the outermost weights whole."""
        if self.sharded:
            model.reshard()


def local_part(tensor: Any) -> torch.Tensor:
    tensor = tensor.detach()
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


def whole(tensor: Any) -> torch.Tensor:
    """All workers must ask for the same tensors in the same order."""
    tensor = tensor.detach()
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def run_sharded(work: Callable[[Workers], None], count: int, threads: int) -> None:
    """Run `work`, which must pickle, in `count` new processes. If one fails, all are stopped."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = (work, count, max(1, threads // count), f"file://{folder}/meeting")
        torch.multiprocessing.spawn(_worker, arguments, nprocs=count, daemon=True)


def _worker(
    rank: int, work: Callable[[Workers], None], count: int, threads: int, meeting: str
) -> None:
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    os.environ.update({name: str(value) for name, value in place.items()})
    os.environ["OMP_NUM_THREADS"] = str(threads)
    torch.set_num_threads(threads)
    if torch.cuda.is_available():
        torch.cuda.set_device(rank)
    distributed.init_process_group(
        "nccl" if torch.cuda.is_available() else "gloo",
        init_method=meeting,
        rank=rank,
        world_size=count,
        timeout=timedelta(hours=2),  # the others wait while one writes tens of gigabytes
    )
    work(Workers(rank=rank, count=count, sharded=True))
    distributed.barrier()
    distributed.destroy_process_group()
