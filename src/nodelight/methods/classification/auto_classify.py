"""AutoClassify: a few networks trained side by side, and blended by validation labels alone."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from lightning.pytorch import Callback
from torch import Tensor

from nodelight.callbacks.stopping import BestOfEach
from nodelight.data.batches import Batch
from nodelight.evaluation.prediction import Prediction
from nodelight.graph.attributed import Graph
from nodelight.graph.csr import Csr
from nodelight.graph.features import Features, idf, tfidf
from nodelight.graph.sampling import Field, receptive_field
from nodelight.graph.smoothing import smoother
from nodelight.methods.base import Losses, Sizes
from nodelight.methods.classification.base import Classification
from nodelight.nn.experts import Expert, fit_blend, make_experts, sharpened_loss
from nodelight.settings import Count, Positive, Weight

SMOOTHING_STEPS, RESTART = 10, 0.15
VALIDATE_EVERY = 3


class Inputs(NamedTuple):
    x: Features
    hints: Tensor
    loops: Csr
    graph: Graph


class AutoClassify(Classification[Inputs]):
    """Four networks, which ignore neighbours, average them, keep them apart, and read their labels in depth.

    Each keeps its own best epoch. Each answer, as it is and smoothed along the edges, then gets a weight by
    validation likelihood, which also calibrates the probabilities.

    Args:
        depth: Of the deep network.
        patience: Epochs that each network waits for a better validation loss.
        fanout: With ``batch_size``, the neighbours sampled for each node in each layer.
    """

    hidden_channels: Count = 64
    depth: Count = 6
    lr: Positive = 0.01
    weight_decay: Weight = 5e-4
    patience: Count = 60
    fanout: Count = 3

    default_epochs = 500
    validates = inductive = True

    def build(self, sizes: Sizes) -> None:
        self.experts = make_experts(sizes.num_features, sizes.num_classes, self.hidden_channels, self.depth)

    def configure_callbacks(self) -> list[Callback]:
        return [*super().configure_callbacks(), BestOfEach(self.patience)]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.lr)

    @property
    def adam_settings(self) -> dict[str, Any]:
        return {"lr": self.lr}

    def prepare(self, graph: Graph) -> Inputs:
        x = graph.features
        if isinstance(x, Csr) or x.shape[1] > 256:
            x = tfidf(x, self.state.setdefault("idf", idf(x)))
        if "known" not in self.state:
            assert graph.y is not None and graph.train is not None
            self.state["known"] = graph.train, graph.y[graph.train]
        hints = graph.adj.values.new_zeros(graph.num_nodes, self.sizes.num_classes + 1)
        hints[:, -1] = graph.adj.counts.log1p() / 2 - 1
        if not self.on_new_graph:
            hints[self.state["known"]] = 1
        return Inputs(x, hints, smoother(graph.adj), graph)

    def losses(self, nodes: Tensor | None) -> Losses:
        x, hints, loops, graph = self.inputs
        assert graph.y is not None and graph.train is not None
        self.state.pop("blend", None)
        targets = graph.train if nodes is None else nodes
        y = self.on_device(graph.y[targets])
        # The deep network is shown a random share of the labels, and answers for the rest.
        shown = torch.rand(len(hints), 1, device=hints.device) < torch.rand((), device=hints.device)
        hints = torch.cat([hints[:, :-1] * shown, hints[:, -1:]], dim=1)
        terms = {}
        for name, expert in self.experts.items():
            assert isinstance(expert, Expert)
            decay = torch.stack([weight.square().sum() for weight in expert.parameters()]).sum()
            if name in self.state.get("finished", ()):
                terms[name] = 0 * decay  # DDP wants every parameter used in every step
                continue
            everyone = torch.arange(len(x), device=x.device)
            sources, layers = receptive_field(
                everyone, (loops if expert.loops else graph.adj,), nodes, len(expert.layers), self.fanout
            )
            assert isinstance(sources, Tensor)
            own = (x, hints) if nodes is None else self.on_device((x[sources], hints[sources]))
            h = expert.layers(Field(expert.encode(*own), self.on_device(layers)))
            errors = F.cross_entropy(
                expert.decide(h.index_select(0, targets) if nodes is None else h), y, reduction="none"
            )
            if expert.hint is None:
                terms[name] = errors.mean() + self.weight_decay / 2 * decay
            else:
                asked = self.on_device(~shown[targets, 0])
                terms[name] = (errors * asked).sum() / asked.sum().clamp(min=1) + self.weight_decay / 100 * decay
        return terms

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        if self.trainer.state.fn != "fit":
            return super().validation_step(batch)
        y, val = self.inputs.graph.y, self.inputs.graph.val
        assert y is not None and val is not None
        due = len(val) and (self.current_epoch + 1) % VALIDATE_EVERY == 0
        active = [name for name in self.experts if due and name not in self.state.get("finished", ())]
        self.validation = {f"val/{name}": float(sharpened_loss(self._logits(name)[val], y[val])) for name in active}

    def on_train_end(self) -> None:
        with torch.no_grad():
            self.eval()
            self._blend(self._answers())
            self.train()

    def infer(self) -> Prediction:
        answers = self._answers()
        weights = self.state["blend"] if "blend" in self.state else self._blend(answers)
        shares = dict(zip(answers, (weights / weights.sum()).tolist()))
        leading = sorted(shares, key=shares.__getitem__, reverse=True)
        self.note(
            "AutoClassify's blend: "
            + ", ".join(f"{name} {shares[name]:.0%}" for name in leading if shares[name] >= 0.05)
            + "."
        )
        logits = torch.einsum("m,mnc->nc", weights, torch.stack(list(answers.values())))
        return Prediction(probabilities=logits.softmax(1), embedding=logits, details={"blend": shares})

    def step_bytes(self, nodes: int, edges: int) -> float:
        return (40 + 30 * self.depth) * nodes * self.hidden_channels + 120 * edges

    def _logits(self, name: str) -> Tensor:
        x, hints, loops, graph = self.inputs
        expert = self.experts[name]
        assert isinstance(expert, Expert)
        batches = torch.arange(len(x), device=x.device).split(self.batch_size) if self.batch_size else None
        if batches is None:
            h = expert.encode(x, hints)
        else:
            h = torch.cat([expert.encode(*self.on_device((x[nodes], hints[nodes]))).to(self.home) for nodes in batches])
        h = expert.layers.layerwise(
            h, (loops if expert.loops else graph.adj,), self.inference_batch, device=self.device
        )
        return torch.cat(
            [expert.decide(self.on_device(part)).to(self.home) for part in h.split(self.batch_size or len(h))]
        )

    def _answers(self) -> dict[str, Tensor]:
        """Each network's centred logits; and, for those that do not read labels, the same smoothed by PageRank."""
        answers = {}
        for name in self.experts:
            logits = self._logits(name)
            answers[name] = smoothed = logits = logits - logits.mean(1, keepdim=True)
            if name != "deep":
                for _ in range(SMOOTHING_STEPS):
                    smoothed = (self.inputs.loops @ smoothed).lerp_(logits, RESTART)
                answers[f"{name}, smoothed"] = smoothed
        return answers

    def _blend(self, answers: dict[str, Tensor]) -> Tensor:
        y, val = self.inputs.graph.y, self.inputs.graph.val
        if y is None or val is None:  # a checkpoint from mid-fit, on a graph with no labels
            return torch.full((len(answers),), 1 / len(answers), device=self.home)
        with torch.inference_mode(False):
            self.state["blend"] = fit_blend(
                torch.stack([logits[val] for logits in answers.values()]).clone(), y[val].clone()
            )
        return self.state["blend"]
