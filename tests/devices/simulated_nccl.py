"""DDP on the simulated device: torch's own wrapper, which moves a step's inputs as it does on CUDA.

gloo carries the collectives of a group that asked for NCCL. Like NCCL, the group refuses a tensor in host memory.
"""

import os
from contextlib import contextmanager, nullcontext
from unittest import mock

import torch
import torch.distributed as dist


@contextmanager
def simulated_nccl():
    real_init, asked_for_nccl = dist.init_process_group, []

    def init_process_group(backend, *, device_id=None, **options):
        asked_for_nccl.append(backend == "nccl")
        real_init("gloo", **options)

    def device_only(collective):
        def checked(tensor, *args, group=None, **options):
            if any(asked_for_nccl) and group in (None, dist.group.WORLD) and not tensor.is_cuda:
                raise RuntimeError("No backend type associated with device type cpu")
            return collective(tensor, *args, group=group, **options)

        return checked

    collectives = {name: device_only(getattr(dist, name)) for name in ("all_reduce", "broadcast")}
    with (
        mock.patch.multiple(dist, init_process_group=init_process_group, **collectives),
        mock.patch.multiple(torch.cuda, Stream=lambda: None, stream=nullcontext),
        mock.patch.dict(os.environ, PYTORCH_DDP_USE_SIDE_STREAM="0"),
    ):
        try:
            yield
        finally:
            if asked_for_nccl and dist.is_initialized():
                dist.destroy_process_group()
