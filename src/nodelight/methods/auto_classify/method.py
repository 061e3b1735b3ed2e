"""AutoClassify: a cross-validated ensemble of quick models, joined by graph networks where they pay."""

from typing import Any, Literal, NamedTuple, TypedDict, cast

import torch
from torch import Tensor, nn

from nodelight.estimators.base import Context
from nodelight.estimators.deadline import Deadline
from nodelight.estimators.ensemble.fitting import Ensemble, describe, ensemble_bytes, fit_ensemble
from nodelight.estimators.ensemble.folds import Folds
from nodelight.estimators.ensemble.model import Views, predict
from nodelight.estimators.ensemble.objectives import Objective, OneClass, SeveralLabels
from nodelight.graph.attributed import Graph
from nodelight.graph.sampling import subgraph, surroundings
from nodelight.graph.sizes import Sizes
from nodelight.linalg.passes import by_rows
from nodelight.linalg.tensors import slices
from nodelight.methods.auto_classify.blending import blend, fit_blend, tempered
from nodelight.methods.auto_classify.experts import APPNPExpert, Expert, H2GCNExpert, ResidualExpert
from nodelight.methods.auto_classify.selection import is_affordable, is_trailing, promising_networks
from nodelight.methods.auto_classify.stopping import BestOfEach
from nodelight.methods.auto_classify.views import (
    View,
    ViewEncoding,
    code_width,
    fit_view_encoding,
    make_views,
)
from nodelight.methods.base import Losses
from nodelight.methods.classification import ClassificationMixin, as_flags, cross_entropy
from nodelight.methods.gradient import GradientMethod
from nodelight.methods.tags import Tags
from nodelight.settings import Count, Positive, Weight
from nodelight.tasks.class_metrics import decide
from nodelight.tasks.supervised import SupervisedPrediction

ALIKE_DECAY = 5
"""A multiple of ``weight_decay``."""
FEW_LABELS = 60
"""Fewer labels than this are decayed no harder, or nothing would be learned of them."""
VALIDATE_EVERY, CONSISTENCY_RAMP = 3, 50
"""In epochs."""
SAMPLED_HOPS = 2
Network = Literal["alike", "apart", "roles", "deep"]


class Inputs(NamedTuple):
    """The graph, the views of the networks that are in use, and the ensemble's logits, ``[N, C]``."""

    graph: Graph
    views: dict[str, View]
    ensemble_logits: Tensor | None


class State(TypedDict, total=False):
    """What AutoClassify learns besides the networks' weights.

    Attributes:
        ensemble: The quick members. A run of format 1 has none.
        networks: Those that were chosen for training, and have not been dropped.
        finished: Those of them that have run out of patience.
        encoding: How their inputs are made.
        pseudo_labels: The last clean answer of ``alike``, sharpened, ``[N, C]``.
        val_logits: Each network's latest logits for the validation nodes.
        blend: The weight of each network, and then that of the ensemble.
    """

    ensemble: Ensemble
    networks: list[str]
    finished: list[str]
    encoding: ViewEncoding
    pseudo_labels: Tensor
    val_logits: dict[str, Tensor]
    blend: Tensor


class TrainBatch(NamedTuple):
    """One step's views, the rows of them that are to be learned, their classes, and the latest guess for each node."""

    views: dict[str, View]
    rows: Tensor
    y: Tensor
    pseudo_labels: Tensor | None


class AutoClassify(ClassificationMixin[Inputs, State], GradientMethod[Inputs, State]):
    """Fills in missing labels with a blend of linear models, boosted trees, label propagation and graph networks.

    It is our own method, and has no paper. The quick members are cross-validated on the training and validation
    labels together, before the first epoch. Epochs then train a network, if one promises to add something, for as
    long as it keeps up. The blend is fitted to held-out labels, which also calibrates the probabilities.

    Args:
        hidden_channels: The width of the networks.
        depth: Of the deep network, which is half as wide as the others.
        lr: The networks' learning rate.
        weight_decay: It is divided by the number of training labels, as a prior would be.
        patience: Epochs that each network waits for a better validation loss.
        fanout: With ``batch_size``, the neighbours sampled for each node, two hops out.
        networks: The networks to train, whatever they cost and however they do. By default the fit chooses.
        time_limit: Seconds after which the fit ends with the best answer so far.

    Example:
        >>> result = nl.fit(nl.AutoClassify(networks=[]), nl.Planted(60, 3, signal=3))
        >>> result.metrics["test/acc"]
        1.0
    """

    hidden_channels: Count = 64
    depth: Count = 10
    lr: Positive = 0.01
    weight_decay: Weight = 0.05
    patience: Count = 60
    fanout: Count = 5
    networks: Network | list[Network] | None = None
    time_limit: Positive | None = None

    default_epochs = 500
    tags = Tags(inductive=True, validates=True, handles_multilabel=True, one_device=True)
    adjustable = ("fanout", "time_limit")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.deadline = Deadline()
        self.network_losses: dict[str, float] = {}

    def build(self, sizes: Sizes) -> None:
        width, hidden, classes, codes = sizes.num_features, self.hidden_channels, sizes.num_classes, code_width(sizes)
        self.experts = nn.ModuleDict(
            {
                "alike": APPNPExpert(width, hidden, classes),
                "apart": H2GCNExpert(width, 0, hidden, classes),
                "roles": H2GCNExpert(width, codes, hidden, classes),
                "deep": ResidualExpert(width, codes + classes, max(1, hidden // 2), classes, self.depth),
            }
        )

    def stopping(self) -> BestOfEach:
        return BestOfEach(self.patience)

    def step_bytes(self, nodes: int, edges: int) -> float:
        count = is_affordable(nodes, self.sizes.num_edges) if self.networks is None else len(self._named_networks)
        per_node = (30 + 12 * self.depth) * self.hidden_channels + 50 * count * self.sizes.num_classes
        return max(ensemble_bytes(self.sizes, edges), bool(count) * (per_node * nodes + 120 * edges))

    @property
    def adam_settings(self) -> dict[str, Any]:
        return {"lr": self.lr}

    @property
    def is_done(self) -> bool:
        return bool(self.history) and (not self.state["networks"] or self.deadline.has_passed)

    @property
    def _objective(self) -> Objective:
        return SeveralLabels() if self.sizes.multilabel else OneClass()

    @property
    def _named_networks(self) -> list[str]:
        return [self.networks] if isinstance(self.networks, str) else [*(self.networks or ())]

    @property
    def _training_networks(self) -> list[str]:
        return [name for name in self.state["networks"] if name not in self.state.get("finished", ())]

    # The ensemble

    def on_fit_start(self) -> None:
        self.deadline = Deadline(self.time_limit)
        super().on_fit_start()

    def prepare(self, graph: Graph) -> Inputs:
        state, logits = self.state, None
        if "networks" not in state:
            self._fit_ensemble(graph)
        if ensemble := state.get("ensemble"):
            logits = ensemble["scores"]
            if self.on_new_graph:
                views = Views.of(graph, ensemble["scaling"], ensemble["directed"])
                logits = predict(ensemble["model"], self._objective, views)
        if not state["networks"]:
            return Inputs(graph, {}, logits)
        every_view = make_views(graph, self.sizes, state["encoding"], self.on_new_graph)
        return Inputs(graph, {name: every_view[name] for name in state["networks"]}, logits)

    def _fit_ensemble(self, graph: Graph) -> None:
        assert graph.y is not None and graph.train is not None and graph.val is not None
        known = torch.cat([graph.train, graph.val]).sort().values
        targets = as_flags(graph.y[known], self.sizes.num_classes)
        folds = Folds.deal(self._objective, known, targets, graph.num_nodes, self.seed, self.deadline)
        ensemble = fit_ensemble(graph, folds, self.sizes.has_attributes, Context(self.seed)).ensemble
        wanted = self._named_networks
        if self.networks is None:
            wanted = promising_networks(graph, ensemble, folds)
        networks = [name for name in self.experts if name in wanted and not self.deadline.has_passed]
        self.state.update({"ensemble": ensemble, "networks": networks})
        if networks:
            self.state["encoding"] = fit_view_encoding(graph, self.sizes)

    # Training the networks

    def losses(self, nodes: Tensor | None) -> Losses:
        train = self.inputs.graph.train
        assert train is not None
        self.state.pop("blend", None)
        terms = {}
        if networks := self._training_networks:
            batch, decay = self._train_batch(nodes), self.weight_decay / (2 * max(len(train), FEW_LABELS))
        for name in networks:
            expert = self.experts[name]
            penalty = decay * torch.stack([weight.square().sum() for weight in expert.parameters()]).sum()
            if name == "alike":
                terms[name] = self._consistent_loss(expert, batch) + ALIKE_DECAY * penalty
            elif name == "deep":
                terms[name] = self._masked_loss(expert, batch) + penalty
            else:
                terms[name] = cross_entropy(expert(*batch.views[name], batch.rows), batch.y) + penalty
        if not terms or self.trainer.world_size > 1:  # Lightning needs a loss, and DDP one that uses every parameter.
            terms["idle"] = 0 * torch.stack([weight.sum() for weight in self.parameters()]).sum()
        return terms

    def _train_batch(self, nodes: Tensor | None) -> TrainBatch:
        """A batch is learned on the subgraph of its sampled surroundings, so that depth does not multiply its cost."""
        (graph, views, _), pseudo_labels = self.inputs, self.state.get("pseudo_labels")
        assert graph.y is not None and graph.train is not None
        if nodes is None:
            return TrainBatch(views, graph.train, graph.y[graph.train], pseudo_labels)
        region = surroundings(graph.adj, nodes, SAMPLED_HOPS, self.fanout)
        cuts = {adj: subgraph(adj, region) for adj in {view.adj for view in views.values()}}
        views = {name: View(x[region], extra[region], cuts[adj]) for name, (x, extra, adj) in views.items()}
        rows = torch.searchsorted(region, nodes)
        return self.on_device(
            TrainBatch(views, rows, graph.y[nodes], None if pseudo_labels is None else pseudo_labels[region])
        )

    def _consistent_loss(self, expert: nn.Module, batch: TrainBatch) -> Tensor:
        """Under dropout, every node is pulled towards its last clean answer, sharpened (Feng et al., 2020)."""
        logits = expert(*batch.views["alike"])
        loss = cross_entropy(logits.index_select(0, batch.rows), batch.y)
        if batch.pseudo_labels is None:
            return loss
        disagreement = (logits.softmax(1) - batch.pseudo_labels).square().sum(1).mean()
        return loss + min(1, self.current_epoch / CONSISTENCY_RAMP) * disagreement

    def _masked_loss(self, expert: nn.Module, batch: TrainBatch) -> Tensor:
        """The deep network is shown a random share of the labels, and answers for the rest."""
        x, extra_features, adj = batch.views["deep"]
        shown = torch.rand(len(x), 1, device=x.device) < torch.rand((), device=x.device)
        extra_features = extra_features.clone()
        extra_features[:, : self.sizes.num_classes] *= shown
        errors = cross_entropy(expert(x, extra_features, adj, batch.rows), batch.y, reduction="none")
        asked = ~shown[batch.rows, 0]
        return (errors.view(len(asked), -1).mean(1) * asked).sum() / asked.sum().clamp(min=1)

    # Judging them

    def validation_scores(self) -> dict[str, float]:
        val, y = self._validation_labels()
        self.network_losses, self.is_validated = {}, False
        due = (self.current_epoch + 1) % VALIDATE_EVERY == 0 or not self.state["networks"]
        # Between validations the last scores stand, but a callback that monitors them needs some from the first epoch.
        if not len(val) or not (due or "val/acc" not in self.trainer.callback_metrics):
            return {}
        training, latest = self._training_networks, self.state.get("val_logits", {})
        changed = [name for name in self.state["networks"] if name in training or name not in latest]
        logits = {name: self._logits(name) for name in changed}
        latest = latest | {name: tempered(own[val], y) for name, own in logits.items()}
        if due:
            self.is_validated = True
            self.state["val_logits"] = latest
            self.network_losses = {name: float(cross_entropy(latest[name], y)) for name in training}
            if "alike" in training and not self.sizes.multilabel:
                self.state["pseudo_labels"] = (2 * logits["alike"]).softmax(1)
        members = [latest[name] for name in self.state["networks"]]
        members += [] if self.inputs.ensemble_logits is None else [self.inputs.ensemble_logits[val]]
        # The best of the members and their mean stands in for the blend, which takes too long to fit each time.
        best = min([*members, torch.stack(members).mean(0)], key=lambda own: float(cross_entropy(own, y)))
        right = decide(self._objective.expected(best), y) == y
        scores = {"acc": float(right.float().mean()), "loss": float(cross_entropy(best, y))} | self.network_losses
        if not due:
            self.trainer.callback_metrics.update({f"val/{k}": torch.tensor(v, device="cpu") for k, v in scores.items()})
        return scores if due else {}

    def review_networks(self, best_losses: dict[str, float], finished: list[str]) -> None:
        """Stop training the ``finished`` networks, and drop those that trail, unless the user chose them."""
        self.state["finished"] = finished
        if self.networks is None and self.inputs.ensemble_logits is not None:
            val, y = self._validation_labels()
            prior = self._objective.scores(self._objective.prior(as_flags(y, self.sizes.num_classes)))
            rivals = self.inputs.ensemble_logits[val], prior.expand(len(y), -1)
            ensemble_loss, prior_loss = self.trainer.strategy.broadcast(
                [float(cross_entropy(own, y)) for own in rivals]
            )
            self.state["networks"] = [
                name
                for name in self.state["networks"]
                if not is_trailing(name, best_losses[name], ensemble_loss, prior_loss, self.current_epoch + 1)
            ]

    def _validation_labels(self) -> tuple[Tensor, Tensor]:
        graph = self.inputs.graph
        assert graph.y is not None and graph.val is not None
        return graph.val, graph.y[graph.val]

    # Answering

    def on_train_end(self) -> None:
        if self.state["networks"]:
            with torch.no_grad(), self.evaluating():
                self._fit_blend(self._member_logits())

    def infer(self) -> SupervisedPrediction:
        ensemble, networks, logits = self.state.get("ensemble"), self.state["networks"], self.inputs.ensemble_logits
        shares = {} if ensemble is None else (ensemble["model"]["blend"] if self.on_new_graph else ensemble)["shares"]
        if networks:
            members = self._member_logits()
            weights = self.state["blend"] if "blend" in self.state else self._fit_blend(members)
            parts = (weights / weights.sum()).tolist()
            shares = {name: parts[-1] * share for name, share in shares.items()} | dict(zip(networks, parts))
            logits, train = blend(weights, members), self.state["encoding"]["known_nodes"]
            if ensemble is not None and not self.on_new_graph and weights[-1] > 0:
                logits[train] = members[-1, train]  # The networks have learned these labels, so they cannot judge them.
        assert logits is not None
        details = describe(shares, ensemble, self.note)
        own_graph = ensemble is not None and not self.on_new_graph
        alone = ensemble["columns_alone"] if ensemble is not None and own_graph else None
        return SupervisedPrediction(
            probabilities=self._objective.expected(logits),
            embedding=self._centred(logits),
            details=details,
            out_of_fold=own_graph,
            columns_alone=None if alone is None else self._objective.expected(alone),
        )

    def _logits(self, name: str) -> Tensor:
        """Return a network's logits for every node, from every neighbour."""
        expert, (x, extra_features, adj) = cast(Expert, self.experts[name]), self.inputs.views[name]
        if self.batch_size is None:
            return expert(x, extra_features, adj)
        parts = list(slices(len(x), self.batch_size))
        h = by_rows(lambda rows: expert.encode(*self.on_device((x[rows], extra_features[rows]))).to(x.device), parts)
        h = expert.layers.layerwise(h, (adj,), self.inference_batch, device=self.device)
        return by_rows(lambda rows: expert.decide(self.on_device(h[rows])).to(x.device), parts)

    def _member_logits(self) -> Tensor:
        """Return the logits of each network, and then the ensemble's, ``[M, N, C]``."""
        logits = [self._logits(name) for name in self.state["networks"]] + [self.inputs.ensemble_logits]
        return self._centred(torch.stack([own for own in logits if own is not None]))

    def _centred(self, logits: Tensor) -> Tensor:
        return logits if self.sizes.multilabel else logits - logits.mean(-1, keepdim=True)

    def _fit_blend(self, members: Tensor) -> Tensor:
        if self.inputs.graph.y is None:  # This is a checkpoint from mid-fit, on a graph with no labels.
            weights = members.new_ones(len(members))
            return weights.cumsum(0).eq(len(members)).float() if "ensemble" in self.state else weights / len(members)
        val, y = self._validation_labels()
        with torch.inference_mode(False):
            if len(val):
                self.state["blend"] = fit_blend(members[:, val].clone(), y.clone(), "ensemble" in self.state)
            else:
                self.note("No label can be spared to validate, so AutoClassify assumes that neighbours are alike.")
                self.state["blend"] = torch.eye(len(members), device=members.device)[0]
        return self.state["blend"]
