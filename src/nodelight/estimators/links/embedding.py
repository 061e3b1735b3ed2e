"""ComplEx as one source of evidence: a plain training loop, and its scores on one scale for every query."""

import numpy as np
import torch
from torch import Tensor

from nodelight.estimators.links.complex import LEARNING_RATE, ComplexEmbedding, conjugate, product
from nodelight.graph.links.triples import TripleGraph
from nodelight.linalg.tensors import slices

CHANNELS, MIN_CHANNELS, MAX_WEIGHTS = 128, 16, 2**25
EPOCHS, MAX_QUERIES, STEPS_PER_EPOCH, MIN_BATCH, MAX_BATCH = 24, 1_500_000, 50, 64, 1_000
NORMALISER_ENTRIES, MIN_SAMPLE, MIN_LOG_CHANCE = 2**23, 64, -25.0


class EmbeddingTrainer:
    """Trains ComplEx on the CPU. It draws from torch's global generator."""

    def __init__(self, links: TripleGraph) -> None:
        channels = int(np.clip(MAX_WEIGHTS // (2 * links.num_nodes), MIN_CHANNELS, CHANNELS))
        self.model = ComplexEmbedding(links.num_nodes, len(links.inverse), channels, sparse=True)
        self.optimizer = torch.optim.Adagrad(self.model.parameters(), LEARNING_RATE)

    def train(self, links: TripleGraph, share: float = 1.0) -> dict[str, Tensor]:
        """Go on for that share of the usual length, on the triples of this graph, and return the vectors."""
        queries = torch.from_numpy(np.stack(links.steps))
        size = queries.shape[1]
        batch_size, left = (
            int(np.clip(size // STEPS_PER_EPOCH, MIN_BATCH, MAX_BATCH)),
            int(share * min(EPOCHS * size, MAX_QUERIES)),
        )
        while left > 0:
            for batch in torch.randperm(size, device="cpu")[:left].split(batch_size):
                self.optimizer.zero_grad()
                torch.stack(list(self.model.losses(*queries[:, batch]).values())).sum().backward()
                self.optimizer.step()
            left -= size
        return {name: weight.detach().clone() for name, weight in self.model.named_parameters()}


class EmbeddingScores:
    """The scores of trained vectors on one graph.

    Args:
        nodes: ``[N, 2 C]``.
        steps: ``[2 R, 2 C]``.
    """

    def __init__(self, links: TripleGraph, nodes: Tensor, steps: Tensor) -> None:
        self.links, self.nodes, self.steps = links, nodes, steps
        self._normalisers: dict[int, Tensor] = {}

    def best(self, starts: np.ndarray, step: int, count: int) -> np.ndarray:
        """The best answers of each query that are not known, ``[B, count]``, if there are so many."""
        logits = product(self.nodes[starts], self.steps[step]) @ self.nodes.T
        logits[:, ~self.links.may_start[self.links.inverse[step], self.links.kind]] = -torch.inf
        logits[self.links.known_answers(starts, step)] = -torch.inf
        return logits.topk(min(count, len(self.nodes))).indices.numpy()

    def columns(self, starts: np.ndarray, step: int, answers: np.ndarray) -> np.ndarray:
        """Each answer's score, and the log of its share among all the query's answers and among its unknown ones."""
        logit = self._logits(starts, step, answers)
        known, unknown = self._normaliser(step)[:, starts]
        among_unknown = torch.logaddexp(unknown, logit)
        shares = torch.stack([logit - torch.logaddexp(known, among_unknown), logit - among_unknown], dim=1)
        return torch.column_stack([logit, shares.clamp(min=MIN_LOG_CHANCE)]).numpy()

    def _logits(self, starts: np.ndarray, step: int, answers: np.ndarray) -> Tensor:
        distinct, row = map(torch.from_numpy, np.unique(starts, return_inverse=True))
        queries, ends = product(self.nodes[distinct], self.steps[step]), torch.from_numpy(answers)
        parts = [(queries[row[part]] * self.nodes[ends[part]]).sum(1) for part in slices(len(starts), 1024)]
        return torch.cat([self.nodes.new_zeros(0), *parts])

    def _normaliser(self, step: int) -> Tensor:
        """For each start, the log of the summed exponents of its known answers, and of the others, ``[2, N]``.

        On a large graph the second is estimated from a fixed sample of the nodes.
        """
        if step not in self._normalisers:
            size, starts = len(self.nodes), self.links.starters(step)
            sample = np.random.default_rng(0).permutation(size)[: max(MIN_SAMPLE, NORMALISER_ENTRIES // size)]
            place = np.full(size, -1)
            place[sample] = np.arange(len(sample))
            sums = self.nodes.new_zeros(2, size)
            rivals = product(self.nodes[sample], conjugate(self.steps[step]))
            for part in slices(len(starts), max(1, 2**20 // len(sample))):
                logits, (query, answer) = (
                    self.nodes[starts[part]] @ rivals.T,
                    self.links.known_answers(starts[part], step),
                )
                logits[query[place[answer] >= 0], place[answer][place[answer] >= 0]] = -torch.inf
                known = np.bincount(query, self._logits(starts[part][query], step, answer).double().exp(), len(logits))
                sums[0, starts[part]] = torch.from_numpy(known).double().log().float()
                sums[1, starts[part]] = logits.logsumexp(1) + np.log(size / len(sample))
            self._normalisers[step] = sums
        return self._normalisers[step]
