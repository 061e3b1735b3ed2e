import pytest
import torch
import torch.nn.functional as F
from torch_geometric.nn import GATConv, GATv2Conv

from benchmarks import dense
from nodelight import Csr
from nodelight.nn import losses
from nodelight.nn.attention import GATLayer, ProximityAttention
from nodelight.nn.stack import Stack
from tests.helpers import close, double, random_graph, random_sparse

LOOPS = double(random_graph(0).with_diagonal())


def assert_same_gradients(ours, theirs, inputs, tolerance=1e-9):
    close(ours.detach(), theirs.detach(), tolerance)
    cotangent = torch.randn_like(ours)
    for first, second in zip(
        *(torch.autograd.grad(out, inputs, cotangent, retain_graph=True) for out in (ours, theirs))
    ):
        close(first, second, tolerance)


@pytest.mark.parametrize("v2", [False, True])
@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_gat_equals_pyg(v2, hidden, sparse):
    x, layer = double(random_sparse(1, 12, 6)), GATLayer(6, 4, 3, hidden=hidden, v2=v2).double()
    stacked = [part.transpose(1, 2).flatten(0, 1) for part in layer.weight.split(4, dim=2)]
    if v2:
        weights = {"lin_l.weight": stacked[0], "lin_r.weight": stacked[1], "att": layer.attention.permute(2, 0, 1)}
    else:
        weights = {
            "lin.weight": stacked[0],
            "att_dst": layer.attention[None, ..., 0],
            "att_src": layer.attention[None, ..., 1],
        }
    conv = (GATv2Conv if v2 else GATConv)(6, 4, 3, concat=hidden, bias=False)
    theirs = torch.func.functional_call(conv, weights, (x.to_dense(), torch.stack([LOOPS.row, LOOPS.col])))
    ours = layer(x if sparse else x.to_dense(), LOOPS)
    assert_same_gradients(ours, F.elu(theirs) if hidden else theirs, [layer.weight, layer.attention])


def test_attention_worked_by_hand():
    scores = Csr.from_dense(F.leaky_relu(torch.tensor([[1.0, 2, -1]]), 0.2))
    close(scores.softmax().values, [0.248789, 0.676278, 0.074934], 1e-6)


def test_each_head_drops_its_own_inputs():
    torch.manual_seed(0)
    layer = GATLayer(30, 1, 2, dropout=0.5)
    torch.nn.init.ones_(layer.weight)
    for x in (torch.ones(12, 30), Csr.from_dense(torch.ones(12, 30))):
        first, second = layer.attend(x, LOOPS)[0]
        assert not torch.equal(first, second) and abs(first.mean() - 30) < 5


@pytest.mark.parametrize(("width", "sparse"), [(3, False), (9, False), (9, True)])
def test_proximity_attention_equals_the_dense_equations(width, sparse):
    x, layer = double(random_sparse(1, 12, 6)), ProximityAttention(6, width).double()
    theirs = dense.attention(x.to_dense(), layer.project.weight, layer.attention[0], LOOPS.to_dense())
    assert_same_gradients(layer(x if sparse else x.to_dense(), LOOPS), theirs, list(layer.parameters()))


def test_layerwise_inference_is_exact():
    stack, x, graph = (
        Stack([GATLayer(6, 4, 2), GATLayer(8, 3, 1)]),
        random_sparse(0, 12, 6),
        (random_graph(0).with_diagonal(),),
    )
    whole, nodes = stack.layerwise(x, graph, None), torch.tensor([1, 7])
    close(stack.layerwise(x, graph, 5), whole, 1e-6)
    close(stack.layerwise(x, graph, 5, nodes), whole[nodes], 1e-6)


@pytest.mark.parametrize(
    ("width", "value_error", "gradient_error"), [(2, 1e-5, 1e-3), (16, 1e-5, 1e-3), (40, 6e-4, 2e-2)]
)
def test_reconstruction_equals_the_dense_loss(width, value_error, gradient_error, monkeypatch):
    monkeypatch.setattr("nodelight.graph.tensors.BLOCK_ENTRIES", 4000)
    torch.manual_seed(0)
    raw, target = (
        torch.randn(60, width).add(0.3).double().requires_grad_(),
        random_graph(0, 60).with_diagonal().binary(),
    )
    ours, theirs = (
        losses.reconstruction_loss(F.normalize(raw), target),
        dense.reconstruction(F.normalize(raw), target.to_dense().double()),
    )
    close(ours.detach(), theirs.detach(), value_error)
    first, second = (torch.autograd.grad(loss, raw)[0] for loss in (ours, theirs))
    assert (first - second).norm() < gradient_error * second.norm()


def test_self_training_worked_by_hand():
    q = losses.soft_assign(torch.tensor([[0.0], [1], [3]]), torch.tensor([[0.0], [3]]))
    close(q[:, 0], [0.909091, 0.714286, 0.090909], 1e-6)
    close(losses.sharpen(q)[:, 0], [0.986842, 0.824176, 0.007444], 1e-6)
    close(losses.clustering_loss(q, losses.sharpen(q)), 0.052228, 1e-6)
