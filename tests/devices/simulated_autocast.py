"""CUDA's mixed precision, for the simulated device.

The CPU's autocast casts other operations than CUDA's does. Here its kernels are replaced by ones that follow CUDA's
lists, which are read from the header that torch ships, and that cast only the tensors on the simulated device.
"""

import functools
import re
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves, tree_map

KEY = "AutocastCPU"
STANDS_IN = {"cuda": "cpu", "cpu": "xpu"}
"""The CPU's switch serves the device. The host gets one that nothing reads, so that it cannot turn the device's off."""


@functools.cache
def cuda_policies():
    """Return the name of the list that each operation is on, by its name and overload."""
    header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text()
    policies = {"binary_cross_entropy": "BANNED"}
    for policy in ("LOWER_PRECISION_FP", "FP32", "FP32_SET_OPT_DTYPE", "PROMOTE"):
        listed = re.search(rf"#define AT_FORALL_{policy}\(_\)(.*?)\n\n", header, re.DOTALL)[1]
        policies |= {entry.replace(", ", "."): policy for entry in re.findall(r"_\((.*?)\)", listed)}
    return policies


@contextmanager
def simulated_autocast():
    real_init = torch.autocast.__init__
    on_the_cpu = {name.removeprefix("aten::") for name in torch._C._dispatch_get_registrations_for_dispatch_key(KEY)}

    def init(self, device_type, *args, **kwargs):
        real_init(self, STANDS_IN.get(device_type, device_type), *args, **kwargs)

    with (
        torch.library._scoped_library("aten", "IMPL") as library,
        mock.patch.object(torch.autocast, "__init__", init),
    ):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for name in on_the_cpu - set(cuda_policies()):
                if "::" not in name:
                    library.impl(name, torch.library.fallthrough_kernel, KEY)
            for name, policy in cuda_policies().items():
                library.impl(name, _kernel(name, policy), KEY)
        yield


def _kernel(name, policy):
    packet, _, overload = name.partition(".")
    operation = getattr(getattr(torch.ops.aten, packet), overload or "default")

    def kernel(*args, **kwargs):
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, KEY))):
            dtypes = {value.dtype for value in tree_leaves((args, kwargs)) if _is_eligible(value)}
            if dtypes and policy == "BANNED":
                raise RuntimeError(f"{name} is unsafe to autocast")
            is_lower = policy == "LOWER_PRECISION_FP" or (policy == "PROMOTE" and torch.float32 not in dtypes)
            dtype = torch.get_autocast_dtype("cpu") if is_lower else torch.float32
            args, kwargs = tree_map(lambda value: value.to(dtype) if _is_eligible(value) else value, (args, kwargs))
            return operation(*args, **kwargs)

    return kernel


def _is_eligible(value):
    return torch.is_tensor(value) and value.is_cuda and value.is_floating_point() and value.dtype != torch.float64
