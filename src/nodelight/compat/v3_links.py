"""From format 2 to 3: a run keeps the pairs that it was scored by."""

from typing import Any


def score_every_node(checkpoint: dict[str, Any]) -> None:
    """A hold-out of format 2 also scored the nodes that only a hidden edge names."""
    selection = checkpoint["nodelight"]["schema"]["selection"]
    if selection["link_holdout"]:
        selection["scores_every_node"] = True


CHECKPOINT_STEPS = [score_every_node]
