"""The base of the trained methods that have answers to validate on."""

from dataclasses import replace
from typing import ClassVar

from nodelight.methods.base import Inputs, State
from nodelight.methods.gradient import GradientMethod
from nodelight.tasks.prediction import Prediction
from nodelight.training.stopping import BestWeights, StopEarly

PATIENCE = 50


class Validated(GradientMethod[Inputs, State]):
    """Logs ``validation_scores`` each epoch, stops when ``monitor`` no longer improves, and keeps the best weights.

    A subclass may have a ``patience`` setting, in epochs. With None it trains on, and with ``validates = False`` it
    also sets no labels aside and answers with its last weights. With ``all_labels = True``, a run fits it a second time
    for the nodes that have no known answer, if nodelight made the split.
    """

    monitor: ClassVar[str] = "val/loss"
    tags = replace(GradientMethod.tags, validates=True)
    default_epochs = 500

    def stopping(self) -> BestWeights | None:
        return StopEarly(self.monitor, getattr(self, "patience", PATIENCE)) if self.tags.validates else None

    def on_train_start(self) -> None:
        super().on_train_start()
        self.state.pop("relearned", None)  # type: ignore[attr-defined]

    def finish(self, prediction: Prediction, quiet: bool) -> Prediction:
        """On the training graph, put in the answers of the second fit, if there was one."""
        if (relearned := self.state.get("relearned")) and not self.on_new_graph:  # type: ignore[attr-defined]
            output = self.task.output(prediction)
            output[relearned["nodes"].to(output.device)] = relearned["output"].to(output).view(-1, *output.shape[1:])
        return super().finish(prediction, quiet)
