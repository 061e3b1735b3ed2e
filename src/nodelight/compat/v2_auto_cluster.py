"""From format 1 to 2: the numbering of clusters, and AutoCluster's fitted state."""

from typing import Any


def keep_cluster_numbers(checkpoint: dict[str, Any]) -> None:
    """New runs number their clusters by size. An old one keeps the numbers that its user has seen."""
    if "num_clusters" in checkpoint["nodelight"]["model"]["init_args"]:
        checkpoint["state_dict"]["_extra_state"]["state"]["keeps_numbers"] = True


def name_the_answer(checkpoint: dict[str, Any]) -> None:
    """AutoCluster's ``found`` becomes its ``answer``, and its ``recipe`` a model that places new nodes."""
    state = checkpoint["state_dict"]["_extra_state"]["state"]
    if "found" not in state or "recipe" not in state:
        return
    recipe = state.pop("recipe")
    state["answer"] = state.pop("found") | {"levels": [], "before": None}
    if "reduction" not in recipe:
        return
    axes, mean, scale, (weight, bias) = recipe["reduction"], recipe["mean"], recipe["scale"], recipe["model"][:2]
    if recipe["counts"]:
        weight = axes.pinverse() @ weight
    else:
        weight, bias = scale[:, None] * weight, bias - (mean * scale) @ weight
    # The linear model of the attributes now meets unit rows, so it takes on the length that they used to have.
    length = (mean.square() + (1 / scale).nan_to_num(posinf=0).square()).sum().sqrt()
    projection = {"features": axes.new_ones(len(axes)).nonzero()[:, 0], "idf": recipe["idf"], "axes": axes}
    smoothing = dict(zip(("middle", "mean_direction", "axes"), recipe.get("directions", ())))
    state["attributes"] = {
        "projections": [projection | {"mean": axes.new_zeros(1), "scale": axes.new_ones(1)}],
        "axes": axes.new_ones(axes.shape[1]).diag(),
        "centers": (length * weight).T.contiguous(),
        "bias": bias.double(),
        "smoothing": smoothing | {"hops": recipe["depth"]} if smoothing else None,
        "means": recipe["centers"] if smoothing else None,
        "prior_log_odds": recipe["loyalty"],
    }


CHECKPOINT_STEPS = [keep_cluster_numbers, name_the_answer]
