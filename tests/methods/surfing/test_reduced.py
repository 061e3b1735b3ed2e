"""Principal components as input, and the defaults that rest on them."""

import pytest
import torch
import torch.nn.functional as F

import nodelight as nl
from nodelight.methods.surfing.anedf import balancing_weight
from nodelight.methods.surfing.autoencoder import AutoEncoder
from nodelight.methods.surfing.reduced import component_axes, component_rows
from nodelight.methods.surfing.surfers import View
from tests.helpers import close, fit


@pytest.mark.parametrize(
    ("in_channels", "hidden_channels", "out_channels", "passed"),
    [(6, 12, 6, 6), (6, 16, 4, 4), (6, 7, 4, 3), (3, 16, 8, 3)],
)
def test_an_autoencoder_starts_as_the_identity_on_what_it_can_pass(in_channels, hidden_channels, out_channels, passed):
    torch.manual_seed(0)
    coder = AutoEncoder(in_channels, hidden_channels, out_channels).start_as_identity().requires_grad_(False)
    rows = torch.randn(20, in_channels)
    close(coder(rows)[:, :passed], rows[:, :passed])
    close(coder.decoder(coder(rows)), F.pad(rows[:, :passed], (0, in_channels - passed)))


@pytest.mark.parametrize("store", [torch.clone, nl.Csr.from_dense], ids=["dense", "sparse"])
def test_components_are_those_of_the_centred_rows(store):
    torch.manual_seed(0)
    rows = torch.randn(50, 3) * torch.tensor([4.0, 2.0, 1.0]) @ torch.randn(3, 12) + 5
    view = View([store(rows[:, :5]), store(rows[:, 5:])], [])
    left, values, _ = torch.linalg.svd(rows - rows.mean(0), full_matrices=False)
    expected = F.normalize(left[:, :3] * values[:3])
    torch.testing.assert_close(
        component_rows(view, component_axes(view, 3, 0)).abs(), expected.abs(), atol=1e-3, rtol=0
    )


def test_an_empty_row_stays_empty_and_few_nodes_keep_the_width():
    view = View([F.pad(torch.eye(3), (0, 7, 0, 1))], [])
    rows = component_rows(view, component_axes(view, 8, 0))
    assert rows.shape == (4, 8)
    close(rows.norm(dim=1), [1.0, 1.0, 1.0, 0.0])


def test_the_topology_weighs_the_ratio_of_the_leading_singular_values():
    # One direction holds all the variance of a line, and a quarter of that of a cross in four dimensions.
    line, cross = torch.tensor([[1.0], [-1.0]]).repeat(4, 1), torch.cat([torch.eye(4), -torch.eye(4)])
    assert balancing_weight(line, cross, 0) == pytest.approx(0.5, abs=1e-3)
    assert balancing_weight(cross, line, 0) == pytest.approx(0.5, abs=1e-3)
    assert balancing_weight(0 * line, cross, 0) == 1


def test_anedf_scales_the_topologys_code_by_the_weight_that_it_chose():
    result = fit(nl.ANEDF(out_channels=8), nl.Planted(100, 2, homophily=0.95, signal=0), max_epochs=1)
    _, topology, attributes = torch.from_numpy(result.embeddings).split(8, dim=1)
    weight = result.method.state["topology_weight"]
    assert weight < 0.7 and float(topology.norm() / attributes.norm()) == pytest.approx(weight, abs=1e-3)


def test_anedfs_codes_agree_before_any_training():
    result = fit(nl.ANEDF(out_channels=8, lr=1e-9), nl.Planted(200, 4, signal=1), max_epochs=1)
    early, *late = (F.normalize(code) for code in torch.from_numpy(result.embeddings).split(8, dim=1))
    assert all((early * code).sum(1).mean() > 0.6 for code in late)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ANEDF", "DANEP", "HANEP"])
@pytest.mark.parametrize(("homophily", "signal"), [(0.2, 0.7), (0.85, 0)], ids=["random edges", "random attributes"])
def test_one_good_source_is_enough(name, homophily, signal):
    result = fit(getattr(nl, name)(5), nl.Planted(400, 5, homophily=homophily, signal=signal))
    assert result.metrics["cluster/nmi"] > 0.8


def test_a_long_fit_keeps_more_directions_with_a_pair_temperature():
    def directions_kept(pair_temperature):
        method = nl.DANEP(pair_temperature=pair_temperature, pair_weight=1, lr=0.01)
        variances = (
            torch.linalg.svdvals(torch.from_numpy(fit(method, nl.Planted(100, 2), max_epochs=20).embeddings)) ** 2
        )
        return variances.sum() ** 2 / variances.square().sum()

    assert directions_kept(0.5) > 2 * directions_kept(None)


def test_ppmisvd_has_no_training_settings():
    assert not {"lr", "hidden_channels", "pair_weight", "components"} & set(nl.PPMISVD().settings)
