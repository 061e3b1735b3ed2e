"""A simulated CUDA device, so that the code for GPUs is tested on machines that have none.

Every tensor stays in host memory, and its storage carries a label that says where it is meant to be. A view shares its
storage, and so its label. ``Tensor.device``, ``Tensor.to`` and torch's factories are patched to read and write labels.
A dispatch mode sees every operation, backward ones too: it refuses what CUDA refuses, and labels the results.
The device also follows CUDA in a forked process and under ``deterministic``. ``simulated_autocast.py`` gives it CUDA's
mixed precision, and ``simulated_nccl.py`` lets DDP run on it.

This finds tensors in the wrong place. The kernels are still the CPU's, so it says nothing of CUDA's numerics or speed.
"""

import functools
import os
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest import mock

import lightning.pytorch.accelerators.cuda as lightning_cuda
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.devices.simulated_autocast import simulated_autocast
from tests.devices.simulated_nccl import simulated_nccl

HOST, DEVICE = "cpu", "cuda"
ANYWHERE = "anywhere"
"""The label of a tensor that torch's C++ made from nothing. It asked for its inputs' device, which we cannot see."""

FACTORIES = [
    *("arange", "linspace", "logspace", "eye", "tril_indices", "triu_indices", "randperm", "normal"),
    *("tensor", "as_tensor", "scalar_tensor", "empty", "zeros", "ones", "full", "rand", "randn", "randint"),
]
FACTORIES_FROM_A_TENSOR = [
    *(f"{name}_like" for name in ("empty", "zeros", "ones", "full", "rand", "randn", "randint")),
    *("sparse_csr_tensor", "sparse_coo_tensor"),
]
FACTORY_METHODS = ["new_tensor", "new_empty", "new_zeros", "new_ones", "new_full"]
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
MATRIX_PRODUCTS = {"mm", "bmm", "mv", "dot", "addmm", "addmv", "baddbmm"}
# What ``torch.use_deterministic_algorithms`` lists as refused on CUDA, apart from the operations on images.
NONDETERMINISTIC = {
    "median": lambda x, *dim: bool(dim),
    "nanmedian": lambda x, *dim: bool(dim),
    "cumsum": lambda x, *_: x.is_floating_point(),
    "bincount": lambda x, weights=None, *_: weights is not None,
    "scatter_reduce": lambda x, dim, index, source, reduce: reduce == "prod",
    "_embedding_bag_backward": lambda *args: args[8] == 2,  # mode="max"
    **dict.fromkeys(["histc", "kthvalue", "put", "index_reduce", "nll_loss2d_forward"], lambda *_: True),
}

RealTensor = torch._C.TensorBase  # it keeps the attributes that are patched on torch.Tensor


@dataclass
class Driver:
    """What CUDA knows of a process.

    Args:
        index: The device that it has chosen.
        owner: The id of the process that initialised CUDA. A fork of that process cannot use it.
        fault: What initialising raises, as it does if the driver is too old.
    """

    index: int = 0
    owner: int | None = None
    fault: str | None = None

    def initialise(self):
        if self.fault:
            raise RuntimeError(self.fault)
        if self.owner not in (None, os.getpid()):
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")
        self.owner = os.getpid()

    def choose(self, device):
        self.initialise()
        self.index = device.index

    def use(self, device):
        self.initialise()
        assert device.index in (None, self.index), f"This process drives cuda:{self.index}, and has used {device}."


driver = Driver()


@contextmanager
def simulated_cuda(count=1):
    """Within this block torch has that many CUDA devices, which Lightning's own CUDA accelerator drives."""
    vars(driver).update(vars(Driver()))
    patches = {
        torch: {name: _factory(getattr(torch, name)) for name in FACTORIES}
        | {name: _factory(getattr(torch, name), follows_input=True) for name in FACTORIES_FROM_A_TENSOR}
        | {"set_rng_state": _set_rng_state},
        torch.Tensor: {name: _factory(getattr(RealTensor, name), follows_input=True) for name in FACTORY_METHODS}
        | {
            "device": property(_device),
            "is_cuda": property(lambda tensor: _label(tensor) == DEVICE),
            "is_cpu": property(lambda tensor: _label(tensor) != DEVICE),
            "to": _to,
            "cpu": lambda tensor: _to(tensor, HOST),
            "cuda": lambda tensor: _to(tensor, DEVICE),
            "numpy": _numpy,
            "pin_memory": _pin_memory,
        },
        torch.cuda: {
            # Lightning sets this variable, under which torch only counts the GPUs.
            "is_available": lambda: not driver.fault or os.environ.get("PYTORCH_NVML_BASED_CUDA_CHECK") == "1",
            "set_device": driver.choose,
            "current_device": lambda: driver.index,
            "is_initialized": lambda: driver.owner == os.getpid(),
        }
        | _constant_functions(
            is_current_stream_capturing=False,
            device_count=count,
            **dict.fromkeys(["memory_allocated", "memory_reserved", "max_memory_allocated"], 0),
            **dict.fromkeys(["empty_cache", "manual_seed", "manual_seed_all", "set_rng_state", "set_rng_state_all"]),
        )
        | _constant_functions(
            driver.initialise,
            is_bf16_supported=True,
            get_device_name="simulated GPU",
            mem_get_info=(2**36, 2**36),
            get_rng_state=torch.zeros(1, dtype=torch.uint8),
            get_rng_state_all=[],
            **dict.fromkeys(["init", "synchronize", "reset_peak_memory_stats"]),
        ),
        # A DataLoader asks these before it pins a batch.
        torch.accelerator: _constant_functions(is_available=True, current_device_index=0, set_device_index=None),
        lightning_cuda: _constant_functions(_check_cuda_matmul_precision=None, _clear_cuda_memory=None),
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, PYTORCH_NVML_BASED_CUDA_CHECK="1"))
        for owner, attributes in patches.items():
            stack.enter_context(mock.patch.multiple(owner, **attributes))
        with simulated_autocast(), simulated_nccl(), _CudaRules():
            yield


class _CudaRules(TorchDispatchMode):
    """Checks each operation that has an input on the device, and labels the results of all."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name, kwargs = operation.overloadpacket.__name__, kwargs or {}
        inputs = _tensors([args, list(kwargs.values())])
        place = _place_of_result(inputs)
        if operation.namespace == "c10d":  # Each tensor stays where it is.
            return operation(*args, **kwargs)
        if name == "copy_":  # the one operation that may cross between devices
            place = _label(args[0]) if _label(args[0]) != ANYWHERE else place
        elif place == DEVICE:
            driver.initialise()
            _check_devices(name, args, inputs)
            _check_deterministic(name.removesuffix("_"), args)
            _check_generator(kwargs)
            if name in MATRIX_PRODUCTS and not inputs[-1].is_floating_point():
                raise RuntimeError(f'"{name}_cuda" not implemented for {inputs[-1].dtype}')
        result = operation(*args, **kwargs)
        for tensor in _tensors(result):
            _set_label(tensor, place)
        return result


def _place_of_result(inputs):
    labels = {_label(tensor) for tensor in inputs}
    if DEVICE in labels:
        return DEVICE
    # A single number on the host goes with anything, and so says nothing of where the result is.
    return HOST if labels == {HOST} or any(_label(tensor) == HOST and tensor.dim() for tensor in inputs) else ANYWHERE


def _check_devices(name, args, inputs):
    """CUDA takes two things from the host: the indices of a tensor on the device, and single numbers that it reads."""
    indices = _tensors(args[1]) if name in INDEXING else []
    for tensor in inputs:
        if _label(tensor) != HOST or any(tensor is index for index in indices):
            continue
        written = tensor is inputs[0] and name.endswith("_")
        if tensor.dim() or written or name in ("cat", "stack"):
            found = [(tuple(each.shape), _label(each)) for each in inputs]
            raise RuntimeError(f"Expected all tensors to be on the same device, but {name} got {found}")


def _check_deterministic(name, args):
    refuses = torch.are_deterministic_algorithms_enabled() and not torch.is_deterministic_algorithms_warn_only_enabled()
    if refuses and name in NONDETERMINISTIC and NONDETERMINISTIC[name](*args):
        raise RuntimeError(f"{name} does not have a deterministic implementation on CUDA")


def _check_generator(kwargs):
    if kwargs.get("generator") is not None:  # a build of torch for CPUs can make no other kind
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")


def _factory(real, follows_input=False):
    """Wrap a function that makes a tensor, so that it obeys ``device``."""

    @functools.wraps(real)
    def make(*args, device=None, **kwargs):
        if real.__name__ == "as_tensor" and torch.is_tensor(args[0]):
            return _to(args[0], device=device, dtype=kwargs.get("dtype"))
        if device is None:
            device = args[0].device if follows_input else HOST
        place = torch.device(device).type
        if place == DEVICE:
            driver.use(torch.device(device))
            _check_generator(kwargs)
        if place == "meta":
            return real(*args, device=device, **kwargs)
        return _set_label(real(*args, **kwargs), place)

    return make


def _to(tensor, *args, copy=False, **kwargs):
    if args and torch.is_tensor(args[0]):
        device, dtype = args[0].device, args[0].dtype
    else:
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
    if device is not None and device.type == DEVICE:
        driver.use(device)
    if device is None or device.type == tensor.device.type:
        return RealTensor.to(tensor, dtype or tensor.dtype, copy=copy)
    return _Transfer.apply(tensor, device.type, dtype or tensor.dtype)


class _Transfer(torch.autograd.Function):
    """A copy to the other device. Its gradient is copied back."""

    @staticmethod
    def forward(context, tensor, place, dtype):
        context.origin = _label(tensor), tensor.dtype
        return _set_label(RealTensor.to(tensor, dtype, copy=True), place)

    @staticmethod
    def backward(context, gradient):
        return _Transfer.apply(gradient, *context.origin), None, None


def _numpy(tensor, force=False):
    if _label(tensor) == DEVICE and not force:
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy it first.")
    return RealTensor.numpy(tensor, force=force)


def _pin_memory(tensor):
    """Pinning keeps the strides, and so fails for an expanded tensor."""
    if _label(tensor) == DEVICE:
        raise RuntimeError("cannot pin a CUDA tensor: only CPU tensors can be pinned")
    if tensor.layout != torch.strided:
        return tensor.clone()
    return _set_label(torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype).copy_(tensor), HOST)


def _set_rng_state(state):
    if _label(state) == DEVICE:
        raise TypeError("RNG state must be a torch.ByteTensor")
    torch.default_generator.set_state(state)


def _device(tensor):
    return torch.device(DEVICE, driver.index) if _label(tensor) == DEVICE else RealTensor.device.__get__(tensor)


def _label(tensor):
    return getattr(_storage(tensor), "simulated_place", HOST)


def _set_label(tensor, place):
    _storage(tensor).simulated_place = place
    return tensor


def _storage(tensor):
    if tensor.layout == torch.strided:
        return tensor.untyped_storage()
    with torch._C._DisableTorchDispatch():  # a sparse tensor is where its values are
        return (tensor._values() if tensor.is_sparse else tensor.values()).untyped_storage()


def _tensors(value):
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def _constant_functions(first=lambda: None, **results):
    """Functions that call ``first``, and then return these results."""
    return {name: lambda *args, result=result, **kwargs: first() or result for name, result in results.items()}
