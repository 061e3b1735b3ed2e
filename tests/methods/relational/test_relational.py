import numpy as np
import pytest
import torch
from hypothesis import given, settings
from torch_geometric.data import Data

import nodelight as nl
from benchmarks.common import make
from nodelight.io.graph_tables import TEST
from nodelight.methods.relational import base as relational
from nodelight.methods.relational.collective import earned_trust
from nodelight.methods.relational.drift import Agreement
from nodelight.tasks.splits import choose_split
from tests.helpers import METHODS, close, fit, random_graph, seeds

RELATIONAL = [name for name, kind in METHODS.items() if issubclass(kind, nl.Relational)]
EXAMPLE = Data(
    edge_index=torch.tensor([(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (1, 4), (0, 5), (3, 5)]).T,
    y=torch.arange(6) % 2,
    train_mask=torch.arange(6) < 4,
    num_nodes=6,
)
AFTER_1_AND_99_SWEEPS = {
    "WVRN": ([0, 0.5], [0.125, 0.375]),
    "CDRN": ([1, 0.5], [0.875, 0.375]),
    "NBC": ([0.9412, 0.5], [0.9700, 0.2180]),
    "NLB": ([0.9338, 0.5], [0.8864, 0.3359]),
    "CPD": ([0.8, 0.2], [0.7143, 0.2857]),
    "CPDRN": ([0.7255, 0.3505], [0.6792, 0.3959]),
    "NLB2": ([0.9925, 0.2457], [0.9812, 0.2242]),
    "NBC2": ([0.7712, 0.3345], [0.7580, 0.3732]),
}


def chances(result):
    return torch.tensor(result.predictions.filter(like="p_").to_numpy())


@pytest.mark.parametrize("name", AFTER_1_AND_99_SWEEPS)
def test_worked_example(name):
    for sweeps, expected in zip((1, 99), AFTER_1_AND_99_SWEEPS[name]):
        result = fit(
            make(name, sharpness=1, use_prior=False, first_order_weight=0, second_order_weight=1),
            EXAMPLE,
            max_epochs=sweeps,
        )
        close(chances(result)[:, 0], [1, 0, 1, 0, *expected], 6e-5)


def test_nbc2_multiplies_the_odds_of_both_orders():
    first, second = (torch.tensor(AFTER_1_AND_99_SWEEPS[name][0]).logit() for name in ("NBC", "NBC2"))
    close(chances(fit(nl.NBC2(), EXAMPLE, max_epochs=1))[4:, 0], (first + second / 2).sigmoid(), 1e-4)


def test_nbc2_uses_a_known_neighbour_that_the_papers_form_ignores():
    """Separate pairs, each of two classes, so no node has a second-order neighbour."""
    known = (torch.arange(20) < 10) | (torch.arange(20) % 4 % 3 == 0)
    pairs = Data(edge_index=torch.arange(20).view(10, 2).T, y=torch.arange(20) % 2, train_mask=known, test_mask=~known)
    pairs.num_nodes = 20
    assert fit(nl.NBC2(), pairs).metrics["test/acc"] == 1 > fit(nl.NBC2(preset="paper"), pairs).metrics["test/acc"]


def test_netkits_table_by_hand():
    """The known path has the classes 0, 0, 0, 1, and node 4 hangs from node 3. P(0 | a neighbour of 1) is 2/3."""
    path = torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]])
    graph = Data(edge_index=path, y=torch.tensor([0, 0, 0, 1, 0]), train_mask=torch.arange(5) < 4, num_nodes=5)
    close(chances(fit(nl.NBC(preset="paper"), graph))[4], [4 / 5, 1 / 5], 1e-6)
    close(chances(fit(nl.NBC(), graph))[4], [12 / 19, 7 / 19], 1e-6)


def test_linbp_of_the_paper_solves_the_equation_with_the_echo_term():
    method = fit(nl.LinBP(preset="paper"), EXAMPLE, max_epochs=40).method
    (weights, _, evidence, h, _), f = method.inputs, method.state["beliefs"]
    w = weights.to_dense()
    close(f, evidence + w @ f @ h - w.square().sum(1).diag() @ f @ h @ h, 1e-6)


def test_linbp_worked_example():
    close(fit(nl.LinBP(), EXAMPLE).method.state["beliefs"][4:, 0], [0.2813, -0.0463], 6e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*RELATIONAL, "LinBP"])
@settings(max_examples=4)
@given(seeds)
def test_invariants(name, seed):
    graph, y, known = random_graph(seed), torch.tensor([0, 0, 0, 1, 1, 2] * 2), torch.arange(12) < 6
    order = torch.randperm(12, generator=torch.Generator().manual_seed(seed))
    ends = torch.stack([graph.row, graph.col])
    first, renumbered = (
        chances(
            fit(
                make(name),
                Data(None, index, y=y[at], edge_weight=graph.values, train_mask=known[at], num_nodes=12),
                max_epochs=8,
            )
        )
        for index, at in ((ends, torch.arange(12)), (order.argsort()[ends], order))
    )
    close(first.sum(1), [1] * 12)
    close(first[:6], torch.eye(3)[y[:6]])
    close(first[11], [4 / 9, 3 / 9, 2 / 9])
    close(renumbered, first[order])


@pytest.mark.parametrize("inference", ["relaxation", "iterative", "gibbs"])
@pytest.mark.parametrize("name", RELATIONAL)
def test_every_procedure_with_every_classifier(name, inference):
    graph = nl.Planted(100, 2, num_features=0, homophily=0.9 if name == "WVRN" else 0.05, known_share=0.5)
    assert fit(make(name, inference=inference, burn_in=3), graph, max_epochs=15).metrics["test/acc"] > 0.9


def test_groups_give_the_same_as_one_node_at_a_time(monkeypatch):
    graph, colour = nl.Planted(60, 3, degree=3, homophily=0.5, known_share=0.3), relational.independent_groups
    together = fit(nl.NBC2(inference="iterative"), graph, max_epochs=3)
    monkeypatch.setattr(relational, "independent_groups", lambda *args: list(torch.cat(colour(*args)).split(1)))
    close(chances(fit(nl.NBC2(inference="iterative"), graph, max_epochs=3)), chances(together), 1e-9)


def test_starting_beliefs_can_come_from_attributes():
    graph = nl.Planted(200, 2, degree=4, homophily=0.9, signal=1, known_share=0.05)
    cold, warm = (
        fit(nl.WVRN(start=start), graph, max_epochs=1).metrics["test/acc"] for start in ("zero", "attributes")
    )
    assert warm > cold + 0.15


def test_convergence_is_logged_and_ends_the_fit():
    changes = fit(nl.WVRN(), EXAMPLE).history["train/change"]
    assert len(changes) < 99 and changes.iloc[0] > 0.1 and changes.iloc[-1] < 1e-6


def tilted_graph(seed):
    """Dense and easy, but one class has more known labels. Left to run, inference gives that class every node."""
    graph = nl.Planted(1000, 5, degree=100, num_features=0, homophily=0.45, graph_seed=seed).to_pyg()
    known = torch.arange(1000) // 5 < torch.where(graph.y == 0, 52, 40)
    return Data(edge_index=graph.edge_index, y=graph.y, train_mask=known, test_mask=~known, num_nodes=1000)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["NLB", "NLB2", "NBC2"])
@settings(max_examples=2)
@given(seeds)
def test_inference_goes_back_before_one_class_floods_the_graph(name, seed):
    stopped, left = (make(name, preset="paper", start="zero", stop_drift=stop) for stop in (True, False))
    assert fit(stopped, tilted_graph(seed), max_epochs=20).metrics["test/acc"] > 0.9
    assert fit(left, tilted_graph(seed), max_epochs=20).metrics["test/acc"] < 0.3


@pytest.mark.parametrize("name", ["CDRN", "NBC", "NLB", "CPDRN", "NLB2", "NBC2"])
def test_votes_that_run_away_are_undone_and_stay_undone(name):
    graph, method = (
        nl.Planted(300, 3, degree=20, num_features=0, homophily=0.9, known_share=0.5),
        make(name, tolerance=0),
    )
    vote, first_class = method.vote, torch.eye(3, dtype=torch.float64)[0]
    method.vote = lambda sums: (
        vote(sums) if method.current_epoch < 3 else first_class.to(sums.first).repeat(len(sums.first), 1)
    )
    result = fit(method, graph, out="run")
    assert result.metrics["test/acc"] > 0.9 and len(result.history) == 4
    best = int(result.history["train/known_accuracy"][::-1].idxmax()) + 1
    assert any(f"went back to sweep {best}." in note for note in result.info["notes"])
    for again in (fit(make(name, tolerance=0), graph, max_epochs=best), fit(make(name), graph, ckpt_path="run")):
        assert again.predictions.equals(result.predictions)


@pytest.mark.slow
def test_a_fading_echo_is_not_taken_for_drift():
    result = fit(nl.NBC(), nl.Planted(30_000, num_features=0, known_share=0.1), max_epochs=15)
    assert result.metrics["test/acc"] > 0.97 and len(result.history) == 15


def test_drift_is_a_fall_in_accuracy_with_a_class_that_wins_too_often():
    classes = torch.arange(100) % 2
    swapped, flooded = (Agreement.of(torch.eye(2)[chosen], classes) for chosen in (1 - classes, 0 * classes))
    assert swapped == (0, 0, 100) and flooded == (0.5, 0.5, 100)
    assert flooded.has_drifted(0.65, 0.35) and not flooded.has_drifted(0.55, 0.35)
    assert not flooded.has_drifted(0.65, 0.45) and not swapped.has_drifted(1, 0)


def test_the_known_share_is_independent_of_labels_drawn_from_the_same_seed():
    y = torch.zeros(1000, dtype=torch.long)
    y[np.random.default_rng(0).permutation(1000)[:200]] = 1
    parts, _ = choose_split(y, {}, None, 0.5, seed=0)
    assert 0.15 < y[parts == TEST].float().mean() < 0.25


def test_trust_by_hand():
    """One sure answer of two classes has the likelihood (1 + w) / 2 if right, and (1 - w) / 2 if wrong."""
    sure = torch.tensor([[1.0, 0.0]]).double()
    assert earned_trust(sure, torch.tensor([0])) == pytest.approx(5 / 9, abs=1e-4)
    assert earned_trust(sure, torch.tensor([1])) == pytest.approx(1 / 3, abs=1e-4)


@pytest.mark.parametrize("kind", [nl.CDRN, nl.NBC, nl.NLB2])
def test_random_labels_earn_little_confidence(kind):
    data = nl.Planted(400, 2, num_features=0).to_pyg()
    labels = torch.randint(2, (400,), generator=torch.Generator().manual_seed(0))
    data = type(data)(edge_index=data.edge_index, y=torch.where(torch.arange(400) < 100, labels, -1), num_nodes=400)
    plain, calibrated = (fit(kind(calibrate=setting), data, max_epochs=20).predictions for setting in (False, True))
    assert calibrated["label"].equals(plain["label"]) and calibrated["confidence"][100:].mean() < 0.65
