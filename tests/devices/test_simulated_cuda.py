"""The simulated device refuses what a real one refuses, and allows what it allows."""

import numpy as np
import pytest
import torch

import nodelight as nl
from nodelight.engine.isolation import isolated
from tests.devices.simulated_cuda import simulated_cuda
from tests.helpers import fit

MIXED = {
    "sum": lambda there: there + torch.ones(3),
    "sum with a derived tensor": lambda there: (2 * there)[:2].exp() + torch.from_numpy(np.ones(2)),
    "concatenation": lambda there: torch.cat([there, torch.ones(3)]),
    "stack of numbers": lambda there: torch.stack([there.sum(), torch.tensor(1.0)]),
    "running total on the host": lambda there: torch.tensor(0.0).add_(there.sum()),
    "host tensor indexed from the device": lambda there: torch.ones(3)[there.long()],
    "index_select from the host": lambda there: there.index_select(0, torch.arange(2)),
    "layer left on the host": lambda there: torch.nn.Linear(3, 1)(there),
    "sparse matrix left on the host": lambda there: nl.Csr.from_dense(torch.eye(3)) @ there,
}


@pytest.mark.parametrize("mistake", MIXED)
def test_it_refuses_mixed_devices(cuda, mistake):
    with pytest.raises(RuntimeError, match="same device"):
        MIXED[mistake](torch.ones(3, device=cuda))


def test_it_refuses_mixed_devices_in_a_backward_pass(cuda):
    there = torch.ones(3, device=cuda, requires_grad=True)
    there.register_hook(lambda gradient: gradient * torch.ones(3))
    with pytest.raises(RuntimeError, match="same device"):
        there.square().sum().backward()


@pytest.mark.parametrize("convert", [lambda tensor: tensor.numpy(), np.asarray])
def test_it_refuses_numpy(cuda, convert):
    with pytest.raises(TypeError, match="to numpy"):
        convert(torch.ones(3, device=cuda))
    assert convert(torch.ones(3, device=cuda).cpu()).tolist() == [1, 1, 1]


def test_it_refuses_a_cpu_generator(cuda):
    with pytest.raises(RuntimeError, match="generator"):
        torch.randn(3, generator=torch.Generator(), device=cuda)
    with pytest.raises(RuntimeError, match="generator"):
        torch.ones(3, device=cuda).multinomial(1, generator=torch.Generator())


def test_it_refuses_a_product_of_integer_matrices(cuda):
    with pytest.raises(RuntimeError, match="not implemented"):
        torch.eye(2, device=cuda).long() @ torch.eye(2, device=cuda).long()


def test_it_allows_host_numbers_indices_and_copies(cuda):
    there = torch.arange(3.0, device=cuda)
    for result in (there * torch.tensor(2.0), there[torch.arange(2)], there.clone().copy_(torch.ones(3))):
        assert result.device == cuda
    assert torch.ones(3).copy_(there).is_cpu


def test_gradients_return_to_where_the_weights_are(cuda):
    weights = torch.ones(3, requires_grad=True)
    weights.to(cuda).square().sum().backward()
    assert weights.grad.is_cpu and weights.grad.tolist() == [2, 2, 2]


def test_a_method_that_forgets_the_device_fails_on_it_alone(cuda):
    def careless():
        method = nl.WVRN()
        method.vote = lambda sums: method.or_prior(sums.first * torch.ones(2))
        return method

    assert len(fit(careless(), nl.Planted(40, 2), accelerator="cpu", max_epochs=1).predictions) == 40
    with pytest.raises(RuntimeError, match="same device"):
        fit(careless(), nl.Planted(40, 2), accelerator="cuda", max_epochs=1)


def test_it_leaves_torch_as_it_was():
    before = torch.cuda.is_available(), torch.zeros, dict(vars(torch.Tensor))
    with simulated_cuda():
        assert torch.zeros(1, device="cuda").is_cuda
    assert (torch.cuda.is_available(), torch.zeros, dict(vars(torch.Tensor))) == before


def test_it_refuses_a_generator_state_on_the_device(cuda):
    torch.set_rng_state(torch.get_rng_state())
    with pytest.raises(TypeError, match="ByteTensor"):
        torch.set_rng_state(torch.get_rng_state().to(cuda))


@pytest.mark.parametrize(
    "operation", [lambda x: x.median(0), lambda x: x.cumsum(0), lambda x: x.long().bincount(x), lambda x: x.histc()]
)
def test_it_refuses_what_deterministic_refuses(cuda, operation):
    there = torch.ones(3, device=cuda)
    operation(there)
    with isolated():
        torch.use_deterministic_algorithms(True)
        assert there.median() == 1 and there.long().cumsum(0)[-1] == 3
        operation(there.cpu())
        with pytest.raises(RuntimeError, match="deterministic"):
            operation(there)


def test_it_mixes_precision_by_cudas_lists(cuda):
    there, here = torch.eye(2, device=cuda), torch.eye(2)
    with torch.autocast("cuda", torch.bfloat16):
        half = there @ there
        assert half.dtype == half.relu().dtype == torch.bfloat16 and (here @ here).dtype == torch.float32
        # The CPU's autocast would leave these in half precision, and would cast the trace.
        assert {result.dtype for result in (half.exp(), half.sum(), half.softmax(1))} == {torch.float32}
        assert half.trace().dtype == torch.bfloat16
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            torch.nn.functional.binary_cross_entropy(there, there)
        with torch.autocast("cpu", enabled=False):
            assert (there @ there).dtype == torch.bfloat16
        with torch.autocast("cuda", enabled=False):
            assert (there @ there).dtype == torch.float32


def test_ddp_moves_the_tensors_in_a_tuple_and_its_group_refuses_the_host(cuda):
    class Places(torch.nn.Linear):
        def forward(self, batch):
            return [tensor.is_cuda for tensor in batch]

    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    wrapped = torch.nn.parallel.DistributedDataParallel(Places(1, 1).to(cuda), device_ids=[0])
    assert wrapped((torch.ones(1), torch.ones(2))) == [True, True]
    with pytest.raises(RuntimeError, match="device type cpu"):
        torch.distributed.all_reduce(torch.ones(1))
