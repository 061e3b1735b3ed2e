"""The base of the methods that solve or sweep, with no gradients."""

from torch import Tensor

from nodelight.data.batches import Batch
from nodelight.linalg.randomness import seeded
from nodelight.methods.base import Inputs, Losses, Method, State


class SolverMethod(Method[Inputs, State]):
    """Finds its answer in ``prepare``, or improves it with one ``sweep`` an epoch. What it finds goes in ``state``.

    Example:
        >>> class Degrees(nl.SolverMethod):
        ...     def infer(self):
        ...         return nl.Prediction(embedding=self.inputs.adj.row_sums()[:, None])
        >>> nl.fit(Degrees(), networkx.path_graph(3)).embeddings.tolist()
        [[1.0], [2.0], [1.0]]
    """

    def sweep(self) -> Losses:
        """Do one epoch's work, and return the figures to log."""
        return {}

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor | None:
        with seeded(self.step_seed(batch, batch_idx), self.device):
            self.terms = self.sweep()
        return self.no_loss()

    def configure_optimizers(self) -> None:
        return None
