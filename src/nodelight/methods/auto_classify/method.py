"""AutoClassify: a cross-validated ensemble of quick models, joined by graph networks where they pay."""

from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, TypedDict, cast

import torch
from torch import Tensor, nn

from nodelight.errors import InputError
from nodelight.estimators.base import Context
from nodelight.estimators.deadline import Deadline
from nodelight.estimators.ensemble.base import Answers
from nodelight.estimators.ensemble.classifier import EnsembleClassifier
from nodelight.estimators.ensemble.fitting import Ensemble, ensemble_bytes
from nodelight.estimators.ensemble.positives import PositiveRanker
from nodelight.estimators.forecast.forecaster import Forecaster, ForecastState
from nodelight.graph.attributed import Graph
from nodelight.graph.sampling import subgraph, surroundings
from nodelight.graph.sizes import Sizes
from nodelight.linalg.passes import by_rows
from nodelight.linalg.randomness import seeded
from nodelight.linalg.tensors import slices
from nodelight.methods.auto_classify.blending import blend, fit_blend, tempered
from nodelight.methods.auto_classify.experts import Examples, Expert, make_expert
from nodelight.methods.auto_classify.selection import is_affordable, is_stalled, is_trailing, promising_networks
from nodelight.methods.auto_classify.stopping import BestOfEach
from nodelight.methods.auto_classify.views import View, ViewEncoding, fit_view_encoding
from nodelight.methods.base import Losses
from nodelight.methods.classification import ClassificationMixin, as_flags, cross_entropy
from nodelight.methods.gradient import GradientMethod
from nodelight.methods.tags import Tags
from nodelight.settings import Count, Positive, Weight
from nodelight.tasks.class_metrics import decide
from nodelight.tasks.splits import is_labelled
from nodelight.tasks.supervised import SupervisedPrediction
from nodelight.training.progress import show_stage

FEW_LABELS = 60
"""The weight decay grows as labels get fewer, but only down to this many."""
VALIDATE_EVERY = 3
"""In epochs."""
SAMPLED_HOPS = 2
Network = Literal["alike", "deep"]


class Inputs(NamedTuple):
    """The graph, each network's view of it, and the ensemble's answers."""

    graph: Graph
    views: dict[str, View]
    answers: Answers | None

    @property
    def ensemble_logits(self) -> Tensor | None:
        return None if self.answers is None else self.answers.rows["logits"]


class Cut(NamedTuple):
    """What the networks read in a step, the rows that it learns from, their labels, and the nodes that it holds."""

    views: dict[str, View]
    rows: Tensor
    y: Tensor
    region: Tensor | None


class State(TypedDict, total=False):
    """What AutoClassify learns besides the networks' weights.

    Attributes:
        ensemble: The quick members. A run of format 1 has none.
        forecast: What takes their place if the nodes are examples at several dates. There are then no networks.
        networks: Those that were chosen for training, and have not been dropped.
        finished: Those of them that have run out of patience.
        encoding: How their inputs are made.
        pseudo_labels: The last clean answer of ``alike``, sharpened, ``[N, C]``.
        val_logits: Each network's latest logits for the validation nodes.
        blend: The weight of each network, and then that of the ensemble.
    """

    ensemble: Ensemble
    forecast: ForecastState
    networks: list[str]
    finished: list[str]
    encoding: ViewEncoding
    pseudo_labels: Tensor
    val_logits: dict[str, Tensor]
    blend: Tensor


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
        all_labels: Learn from the validation labels too, and answer for the unknown nodes from every known label.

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
    all_labels: bool = True

    default_epochs = 500
    tags = Tags(
        inductive=True,
        validates=True,
        handles_multilabel=True,
        remembers_nodes=True,
        uses_all_columns="typed",
        one_device=True,
    )
    train_only_settings: ClassVar = {"all_labels": False}
    adjustable = ("fanout", "time_limit")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.deadline = Deadline()
        self.network_losses: dict[str, float] = {}

    def build(self, sizes: Sizes) -> None:
        self.experts = nn.ModuleDict()

    def _build_networks(self) -> None:
        with seeded(self.seed), torch.inference_mode(False):
            make = partial(make_expert, sizes=self.sizes, channels=self.hidden_channels, depth=self.depth)
            self.experts = nn.ModuleDict({name: make(name) for name in self.state["networks"]}).to(self.device)

    @property
    def has_gradients(self) -> bool:
        """It may have: its networks are built only once the ensemble has shown which are worth training."""
        return True

    def check(self, graph: Graph) -> None:
        if graph.num_classes != 1 or graph.y is None or graph.y.dim() == 2:
            return super().check(graph)
        if self._named_networks:
            raise InputError("The networks need two classes, but all known labels are of one. Leave networks out.")
        if graph.train is None or not len(graph.train):
            super().check(graph)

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
        return bool(self.history) and (not self._training_networks or self.deadline.has_passed)

    @property
    def _is_ranking(self) -> bool:
        return self.sizes.num_classes == 1 and not self.sizes.multilabel

    @property
    def _estimator(self) -> EnsembleClassifier:
        sizes = self.sizes
        return (PositiveRanker if self._is_ranking else EnsembleClassifier)(
            sizes.has_attributes, self.all_labels, num_classes=sizes.num_classes, multilabel=sizes.multilabel
        )

    @property
    def _context(self) -> Context:
        return Context(self.seed, self.deadline, partial(show_stage, self._trainer), self.note)

    @property
    def _named_networks(self) -> list[str]:
        return [self.networks] if isinstance(self.networks, str) else [*(self.networks or ())]

    @property
    def _training_networks(self) -> list[str]:
        return [name for name in self.state["networks"] if name not in self.state.get("finished", ())]

    def _expert(self, name: str) -> Expert:
        return cast(Expert, self.experts[name])

    # The ensemble

    def on_fit_start(self) -> None:
        """Fit the ensemble, unless a checkpoint holds it, and build the networks that it leaves room for."""
        self.deadline = Deadline(self.time_limit)
        super().on_fit_start()
        if self.state:
            return
        graph, context = self.inputs.graph, self._context
        if graph.timeline is not None:
            forecaster = Forecaster(self.sizes.num_classes, self.all_labels)
            self.state = {"forecast": forecaster.fit(graph, context).state, "networks": []}
            return
        with torch.no_grad():
            ensemble, wanted = self._estimator.fit(graph, context).state, self._named_networks
            if self.networks is None and not self._is_ranking:
                wanted = promising_networks(
                    graph, ensemble, self._estimator.folds(self._estimator.usable(graph), context)
                )
            self.state = {"ensemble": ensemble, "networks": [] if self.deadline.has_passed else sorted(set(wanted))}
            if self.state["networks"]:
                self.state["encoding"] = fit_view_encoding(graph, self.sizes)
            self._build_networks()
            self.attached.inputs = self.prepare(graph)
        self.trainer.strategy.setup_optimizers(self.trainer)

    def prepare(self, graph: Graph) -> Inputs:
        answers, views = None, {}
        if ensemble := self.state.get("ensemble"):
            answers = self._estimator.restore(ensemble, self._context).answers(graph, self.on_new_graph)
        # Features that were made from one graph's structure mean nothing to a network on another.
        if self.state.get("networks") and (self.sizes.has_attributes or not self.on_new_graph):
            encoding = self.state["encoding"].copy()
            if self.on_new_graph:
                encoding["known_nodes"], encoding["known_classes"] = self._labels_to_show(graph)
            views = {name: self._expert(name).view(graph, self.sizes, encoding) for name in self.state["networks"]}
        elif answers is None and self.state and "forecast" not in self.state:
            raise InputError(
                "This run has only networks, of one graph's structure, so it cannot predict another graph."
            )
        return Inputs(graph, views, answers)

    def _labels_to_show(self, graph: Graph) -> tuple[Tensor, Tensor]:
        """Return the nodes of another graph whose labels the networks read, and those labels. Older runs read none."""
        if graph.y is None or "y" not in self.state.get("ensemble", ()):
            encoding = self.state["encoding"]
            return encoding["known_nodes"][:0], encoding["known_classes"][:0]
        y = self._estimator.understood(graph.y)
        nodes = is_labelled(y).nonzero()[:, 0]
        return nodes, y[nodes]

    # Training the networks

    def losses(self, nodes: Tensor | None) -> Losses:
        self.state.pop("blend", None)
        if not self._training_networks:
            return {"idle": torch.zeros((), device=self.device, requires_grad=True)}
        assert self.inputs.graph.train is not None
        decay, terms = self.weight_decay / (2 * max(len(self.inputs.graph.train), FEW_LABELS)), {}
        (views, rows, y, region), guesses = self.batch(nodes), self.state.get("pseudo_labels")
        if guesses is not None and region is not None:
            guesses = self.on_device(guesses[region.to(guesses.device)])
        examples = Examples(rows, y, guesses)
        for name in self._training_networks:
            expert = self._expert(name)
            penalty = decay * torch.stack([weight.square().sum() for weight in expert.parameters()]).sum()
            terms[name] = expert.loss(views[name], examples, self.current_epoch) + expert.decay * penalty
        return terms

    def cut(self, nodes: Tensor | None) -> Cut | None:
        """A batch is learned on the subgraph of its sampled surroundings, so that depth does not multiply its cost."""
        graph, views = self.inputs.graph, self.inputs.views
        assert graph.y is not None and graph.train is not None
        if not views:
            return None
        if nodes is None:
            return Cut(views, graph.train, graph.y[graph.train], None)
        region = surroundings(graph.adj, nodes, SAMPLED_HOPS, self.fanout)
        cuts = {adj: subgraph(adj, region) for adj in {view.adj for view in views.values()}}
        views = {name: View(x[region], extra[region], cuts[adj]) for name, (x, extra, adj) in views.items()}
        return Cut(views, torch.searchsorted(region, nodes), graph.y[nodes], region)

    # Judging them

    def validation_scores(self) -> dict[str, float]:
        val, y = self._validation_labels()
        self.network_losses = {}
        due = (self.current_epoch + 1) % VALIDATE_EVERY == 0 or not self.state["networks"]
        # Between validations the last scores stand, but a callback that monitors them needs some from the first epoch.
        if (
            "forecast" in self.state
            or self._is_ranking
            or not len(val)
            or not (due or "val/acc" not in self.trainer.callback_metrics)
        ):
            return {}
        training, latest = self._training_networks, self.state.get("val_logits", {})
        changed = [name for name in self.state["networks"] if name in training or name not in latest]
        logits = {name: self._logits(name) for name in changed}
        latest = latest | {name: tempered(own[val], y) for name, own in logits.items()}
        if due:
            self.state["val_logits"] = latest
            self.network_losses = {name: float(cross_entropy(latest[name], y)) for name in training}
            if "alike" in training and not self.sizes.multilabel:
                self.state["pseudo_labels"] = (2 * logits["alike"]).softmax(1)
        members = [latest[name] for name in self.state["networks"]]
        members += [] if self.inputs.ensemble_logits is None else [self.inputs.ensemble_logits[val]]
        # The best of the members and their mean stands in for the blend, which takes too long to fit each time.
        best = min([*members, torch.stack(members).mean(0)], key=lambda own: float(cross_entropy(own, y)))
        right = decide(self._estimator.objective.expected(best), y) == y
        scores = {"acc": float(right.float().mean()), "loss": float(cross_entropy(best, y))} | self.network_losses
        if not due:
            self.trainer.callback_metrics.update({f"val/{k}": torch.tensor(v, device="cpu") for k, v in scores.items()})
        return scores if due else {}

    def review_networks(self, best_losses: dict[str, float], finished: list[str]) -> None:
        """Stop training the ``finished`` networks. Unless the user chose them, also stop or drop those that trail."""
        self.state["finished"] = finished = sorted({*finished, *self.state.get("finished", ())})
        if self.networks is None and self.inputs.ensemble_logits is not None:
            val, y = self._validation_labels()
            objective = self._estimator.objective
            prior = objective.scores(objective.prior(as_flags(y, self.sizes.num_classes))).expand(len(y), -1)
            ensemble_loss = float(cross_entropy(self.inputs.ensemble_logits[val], y))
            prior_loss = float(cross_entropy(prior, y))
            curves = {
                name: [(row["epoch"] + 1, row[f"val/{name}"]) for row in self.history if f"val/{name}" in row]
                + [(self.current_epoch + 1, loss)]
                for name, loss in self.network_losses.items()
            }
            finished += [name for name, curve in curves.items() if is_stalled(curve, ensemble_loss, self.patience)]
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
        if "forecast" in self.state:
            fitted = Forecaster().restore(self.state["forecast"], self._context)
            return fitted.predict(self.inputs.graph, self.on_new_graph)
        ensemble, networks = (
            self.state.get("ensemble"),
            list(self.inputs.views) if self.on_new_graph else self.state["networks"],
        )
        answers = self.inputs.answers or Answers({}, {})
        if networks:
            members = self._member_logits()
            weights = self.state["blend"] if "blend" in self.state else self._fit_blend(members)
            parts = (weights / weights.sum()).tolist()
            shares = {name: parts[-1] * share for name, share in answers.shares.items()} | dict(zip(networks, parts))
            logits, train = blend(weights, members), self.state["encoding"]["known_nodes"]
            if self.on_new_graph:
                train = self._labels_to_show(self.inputs.graph)[0]
            if ensemble is not None and weights[-1] > 0:
                logits[train] = members[-1, train]  # The networks have learned these labels, so they cannot judge them.
            answers = Answers({"logits": logits}, shares)
        return self._estimator.prediction(ensemble, answers, self.on_new_graph, self._context)

    def _logits(self, name: str) -> Tensor:
        """Return a network's logits for every node, from every neighbour."""
        expert, (x, extra_features, adj) = self._expert(name), self.inputs.views[name]
        if self.batch_size is None:
            return expert(x, extra_features, adj)
        parts = list(slices(len(x), self.batch_size))
        h = by_rows(lambda rows: expert.encode(*self.on_device((x[rows], extra_features[rows]))).to(x.device), parts)
        h = expert.layers.layerwise(h, (adj,), self.inference_batch, device=self.device)
        return by_rows(lambda rows: expert.decide(self.on_device(h[rows])).to(x.device), parts)

    def _member_logits(self) -> Tensor:
        """Return the logits of each network, and then the ensemble's, ``[M, N, C]``."""
        logits = [self._logits(name) for name in self.state["networks"]] + [self.inputs.ensemble_logits]
        return self._estimator.objective.centred(torch.stack([own for own in logits if own is not None]))

    def _fit_blend(self, members: Tensor) -> Tensor:
        choices = torch.eye(len(members), device=members.device)
        if self.on_new_graph:  # The checkpoint is from the middle of a fit, so the networks have not been judged.
            return choices[-1] if "ensemble" in self.state else choices.mean(0)
        val, y = self._validation_labels()
        with torch.inference_mode(False):
            if len(val):
                self.state["blend"] = fit_blend(members[:, val].clone(), y.clone(), "ensemble" in self.state)
            else:
                self.note("No label can be spared to validate, so AutoClassify assumes that neighbours are alike.")
                self.state["blend"] = choices[0].clone()
        return self.state["blend"]

    # Checkpoints

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """torch calls this before it loads the children's weights, so the networks can still be built for them."""
        super().set_extra_state(state)
        if list(self.experts) != self.state["networks"]:
            self._build_networks()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """A network that was tried and dropped is not saved."""
        super().on_save_checkpoint(checkpoint)
        saved = checkpoint["state_dict"]["_extra_state"]
        if not saved["state"]["networks"]:
            checkpoint.pop("last_weights", None)
            checkpoint.update(state_dict={"_extra_state": saved}, optimizer_states=[], lr_schedulers=[])
