"""A small network that weighs a triple's evidence, trained to put a hidden answer above its query's other answers."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nodelight.estimators.links.triple_features import Described
from nodelight.graph.links.triples import spans

WIDTH, BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY = 48, 48, 1e-2, 0.1
EPOCHS, MIN_STEPS, MAX_STEPS, SCALE_WEIGHT = 6, 60, 1_000, 0.05


class Examples(NamedTuple):
    """Described answers, with the false ones of each query together.

    Args:
        true: The rows of the hidden answers, ``[P]``.
        starts: Where the false rows of each one's query start, ``[P]``.
        stops: Where they stop.
    """

    rows: Tensor
    relation: Tensor
    log_weight: Tensor
    true: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, parts: list[Described], relation: list[np.ndarray], is_true: list[np.ndarray]) -> "Examples":
        """Join the blocks, each of which has queries of its own."""
        query = np.concatenate([place << 32 | part.asker for place, part in enumerate(parts)])
        order = np.lexsort((query, truth := np.concatenate(is_true)))
        columns = [part.rows for part in parts], relation, [np.log(part.weight, dtype=np.float32) for part in parts]
        true, query = np.flatnonzero(truth[order]), query[order]
        bounds = (query[: len(query) - len(true)].searchsorted(query[true], side) for side in ("left", "right"))
        return cls(*(torch.from_numpy(np.concatenate(own)[order]) for own in columns), true, *bounds)  # type: ignore[call-arg, arg-type]

    def logits(self, model: "Blend", cases: np.ndarray) -> tuple[Tensor, Tensor]:
        """Those of these hidden answers, ``[B]``, and of their rivals plus the logs of their weights, ``[B, C]``."""
        case, rival = spans(self.starts[cases], self.stops[cases])
        rows = torch.from_numpy(np.r_[self.true[cases], rival])
        own, others = (model(self.rows[rows], self.relation[rows]) + self.log_weight[rows]).split(
            [len(cases), len(rival)]
        )
        place = rival - self.starts[cases][case]
        return own, own.new_full((len(cases), place.max(initial=0) + 1), -30).index_put(
            tuple(map(torch.from_numpy, (case, place))), others
        )


class Blend(nn.Module):
    """Adds to the first of ``width`` columns a linear term and a term of two layers. Both start at 0."""

    center: Tensor
    scale: Tensor

    def __init__(self, width: int, num_relations: int) -> None:
        super().__init__()
        self.register_buffer("center", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.first, self.relations = nn.Linear(width, WIDTH), nn.Parameter(torch.zeros(num_relations, WIDTH))
        self.second, self.last = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1)
        self.linear = nn.Linear(width, 1, bias=False)
        for weight in (*self.last.parameters(), self.linear.weight):
            nn.init.zeros_(weight)

    def forward(self, rows: Tensor, relation: Tensor) -> Tensor:
        x = (rows[:, : len(self.center)] - self.center) / self.scale
        hidden = (self.first(x) + functional.embedding(relation, self.relations)).relu()
        return rows[:, 0] + (self.linear(x) + self.last(self.second(hidden).relu()))[:, 0]


def fit_blend(
    examples: Examples, cases: np.ndarray, width: int, num_relations: int, draws: np.random.Generator
) -> Blend:
    """Minimise the softmax loss of those hidden answers. A small logistic loss keeps all queries on one scale."""
    model, steps = Blend(width, num_relations), int(np.clip(EPOCHS * len(cases) // BATCH_SIZE, MIN_STEPS, MAX_STEPS))
    spread, model.center = torch.std_mean(examples.rows[:, :width], dim=0, correction=0)
    model.scale = spread.clamp(min=0.1)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        own, others = examples.logits(model, draws.choice(cases, BATCH_SIZE))
        rivals = others.logsumexp(1)
        scale = functional.softplus(-own) + functional.softplus(rivals)
        optimizer.zero_grad()
        (functional.softplus(rivals - own) + SCALE_WEIGHT * scale).mean().backward()
        optimizer.step()
        schedule.step()
    return model


@torch.no_grad()
def mean_reciprocal_rank(model: Blend, examples: Examples, cases: np.ndarray) -> float:
    """That of these hidden answers, among the answers that were described."""
    own, others = examples._replace(log_weight=0 * examples.log_weight).logits(model, cases)
    return float((1 / (1 + (others > own[:, None]).sum(1))).mean())
