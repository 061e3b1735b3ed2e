"""ComplEx: embeddings of nodes and relations as complex vectors (Trouillon et al. 2016)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

START_SCALE, LEARNING_RATE = 1e-3, 0.1
CUBIC_WEIGHT, RELATION_WEIGHT = 0.02, 0.125
MAX_EXACT_NODES, SAMPLED_NODES = 4096, 1024


class ComplexEmbedding(nn.Module):
    """Scores a step from one node to another as ``Re(sum(start * step * conj(end)))``.

    A step is a relation in one of its directions. The vectors are trained by a softmax over the answers with a cubic
    penalty (Lacroix et al. 2018), and by a softmax over the steps (Chen et al. 2021). A vector of C complex numbers is
    stored as its real parts and then its imaginary parts.

    Args:
        sparse: Whether the nodes' gradients are sparse, which is quicker on one CPU.
    """

    def __init__(self, num_nodes: int, num_steps: int, channels: int, sparse: bool = False) -> None:
        super().__init__()
        self.nodes = nn.Parameter(START_SCALE * torch.randn(num_nodes, 2 * channels, device="cpu"))
        self.steps = nn.Parameter(START_SCALE * torch.randn(num_steps, 2 * channels, device="cpu"))
        self.sparse = sparse and num_nodes > MAX_EXACT_NODES

    def losses(
        self,
        start: Tensor,
        step: Tensor,
        answer: Tensor,
        all_steps: Tensor | None = None,
        cubic_weight: float = CUBIC_WEIGHT,
        relation_weight: float = RELATION_WEIGHT,
    ) -> dict[str, Tensor]:
        """The loss of B queries, each with one true answer. On a large graph its rivals are a sample of the nodes.

        Args:
            all_steps: The steps' vectors, if some are tied to others and so are not all in ``self.steps``.
        """
        all_steps = self.steps if all_steps is None else all_steps
        size, is_exact = len(self.nodes), len(self.nodes) <= MAX_EXACT_NODES
        sample = torch.randint(size, (0 if is_exact else SAMPLED_NODES,), device=start.device)
        vectors = functional.embedding(torch.cat([start, answer, sample]), self.nodes, sparse=self.sparse)
        first, second, rivals = vectors.split([len(start), len(start), len(sample)])
        steps = functional.embedding(step, all_steps)
        query = product(first, steps)
        if is_exact:
            answers = functional.cross_entropy(query @ self.nodes.T, answer)
        else:
            others = (query @ rivals.T).float().logsumexp(1) + math.log(size / len(sample))
            answers = functional.softplus(others - (query * second).sum(1)).mean()
        relations = functional.cross_entropy(product(conjugate(first), second) @ all_steps.T, step)
        cubes = (_cubed_moduli(first) + _cubed_moduli(steps) + _cubed_moduli(second)) / len(start)
        return {"answers": answers, "relations": relation_weight * relations, "penalty": cubic_weight * cubes}


def product(first: Tensor, second: Tensor) -> Tensor:
    """Multiply complex vectors, element by element. A query's vector is that of its start times that of its step."""
    (a, b), (c, d) = first.chunk(2, dim=-1), second.chunk(2, dim=-1)
    return torch.cat([a * c - b * d, a * d + b * c], dim=-1)


def conjugate(vectors: Tensor) -> Tensor:
    """Negate the imaginary parts."""
    real, imaginary = vectors.chunk(2, dim=-1)
    return torch.cat([real, -imaginary], dim=-1)


def _cubed_moduli(vectors: Tensor) -> Tensor:
    real, imaginary = vectors.chunk(2, dim=-1)
    squares = real * real + imaginary * imaginary
    return (squares * (squares + 1e-12).sqrt()).sum()
