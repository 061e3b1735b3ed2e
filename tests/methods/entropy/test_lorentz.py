import torch
from hypothesis import given

from nodelight.methods.entropy import lorentz
from nodelight.methods.surfing.autoencoder import pair_loss
from tests.helpers import close, random_graph, seeds


def test_worked_values():
    east, north, west = lorentz.exp_origin(torch.tensor([[1.0, 0], [0, 1], [-1, 0]]))
    close(east, [1.543081, 1.175201, 0], 1e-6)
    close(lorentz.distance(east, north), 1.513374, 1e-6)
    close(lorentz.centroid(torch.tensor([[3.0, 3], [0, 0]]), torch.stack([east, west])), [[1, 0, 0]] * 2)


@given(seeds)
def test_layers_stay_on_the_manifold_and_log_inverts_exp(seed):
    torch.manual_seed(seed)
    tangent = torch.randn(12, 4).double()
    close(lorentz.log_origin(lorentz.exp_origin(tangent)), tangent, 1e-8)
    points = lorentz.LorentzConv(4, 5, 0.1, first=True).double()(tangent, random_graph(seed).with_diagonal())
    close(lorentz.inner(points, points).detach(), [-1] * 12, 1e-8)


@given(seeds)
def test_a_centroid_is_nearest_of_all(seed):
    torch.manual_seed(seed)
    points, weights = lorentz.exp_origin(torch.randn(6, 3).double()), torch.rand(1, 6).double()
    centre = lorentz.centroid(weights, points)
    rivals = lorentz.lifted(centre[:, 1:] + 0.1 * torch.randn(20, 3))
    costs = -lorentz.mirrored(torch.cat([centre, rivals])) @ points.T @ weights.T
    assert costs.argmin() == 0


@given(seeds)
def test_the_pair_loss_ignores_shift_and_scale(seed):
    torch.manual_seed(seed)
    codes, others = torch.randn(2, 10, 4)
    assert 0 < pair_loss(codes, others) <= 4
    close(pair_loss(9 * codes + 5, 9 * others + 5), pair_loss(codes, others))


def test_nearest_points_match_the_dense_softmax():
    x = lorentz.exp_origin(torch.randn(9, 3, generator=torch.Generator().manual_seed(0)) / 2)
    shares = (2 + 2 * lorentz.inner(x[:, None], x[None])).softmax(1).fill_diagonal_(0)
    kept = shares * (shares >= shares.topk(2).values[:, 1:])
    close(lorentz.nearest_points(x, 2), (kept + kept.T) / 2)
