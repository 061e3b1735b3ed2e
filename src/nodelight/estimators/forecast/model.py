"""One model of a forecast: its members are cross-validated by target, blended and calibrated on the latest examples."""

from typing import NamedTuple, TypedDict

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from torch import Tensor

from nodelight.estimators.deadline import Deadline
from nodelight.estimators.forecast import members
from nodelight.estimators.forecast.intervals import fit_intervals, interval_ends
from nodelight.estimators.forecast.members import Sample

MAX_FEATURES = 64
FOLDS, FOLDS_OF_MANY, MANY_EXAMPLES = 5, 3, 40_000
HALF_LIVES, CALIBRATION_HALF_LIVES = 3, 10
"""An example's weight halves so many times from the latest date to the earliest: in the members, and in their blend."""
MIN_CALIBRATION_WEIGHT = 1_000
"""The blend looks further back if the latest examples count for fewer than this many."""
BLEND_PENALTY = 30.0
"""The blend is drawn towards equal shares, as if by so many examples."""
MAX_RATIO_QUANTILE = 0.999
ROWS_AT_ONCE = 2**15


class Rows(NamedTuple):
    """Some examples: their features, ``[n, F]``, and their own past rates, ``[n, K]``."""

    x: np.ndarray
    rates: np.ndarray


class Model(TypedDict):
    """A fitted model, as tensors and plain values.

    Attributes:
        num_classes: 0 for a number.
        features: Those that it reads.
        edges: Their bins.
        centre: A number is modelled as ``centre + size * score``.
        unit: That size is this, plus the mean of the example's own past rates.
        bounds: The least and the greatest number that is predicted.
        folds: Each fold's members, by name.
        blend: Each member's weight.
        bias: Added to their blend, ``[C]``.
        intervals: What ``interval_ends`` takes.
    """

    num_classes: int
    features: Tensor
    edges: Tensor
    centre: float
    unit: float
    bounds: tuple[float, float]
    folds: list[dict]
    blend: dict[str, float]
    bias: Tensor
    intervals: Tensor


def fit_model(
    rows: Rows, y: np.ndarray, num_classes: int, time: np.ndarray, group: np.ndarray, seed: int, deadline: Deadline
) -> tuple[Model, np.ndarray]:
    """Return a model, and what it says of these examples when each one's group is held out, as ``answers`` does.

    Args:
        time: Each example's date. Later ones count for more.
        group: Examples with the same number are held out together.
    """
    age = (time.max() - time) / (np.ptp(time) or 1)
    model: Model = {"num_classes": num_classes, "folds": [], **_number_scale(y, rows.rates, num_classes)}  # type: ignore[typeddict-item]
    sizes, weight = _sizes(model, rows.rates), 0.5 ** (HALF_LIVES * age)
    scaled = y if num_classes else (y - model["centre"]) / sizes
    # Errors grow with a target's size, but more slowly than it does, so a large one's ratio counts for more.
    weight = weight * sizes / np.mean(weight * sizes)
    limits = np.quantile(scaled, [1 - MAX_RATIO_QUANTILE, MAX_RATIO_QUANTILE], method="nearest")
    sample = Sample(rows.x, scaled if num_classes or not np.ptp(limits) else scaled.clip(*limits), weight, num_classes)
    edges = members.bin_edges(rows.x)
    bins = members.binned(rows.x, edges)
    chosen = members.most_useful(sample._replace(x=bins), MAX_FEATURES, seed)
    model["features"], model["edges"] = torch.from_numpy(chosen), edges[chosen]
    inputs = _inputs(model, rows)

    fold = _deal(group, FOLDS if len(y) < MANY_EXAMPLES else FOLDS_OF_MANY, seed)
    scores = {name: np.zeros((len(y), num_classes if num_classes > 2 else 1)) for name in inputs}
    judged = np.zeros(len(y), bool)
    for index in range(fold.max() + 1):
        hidden = fold == index
        if len(np.unique(sample.y[~hidden])) < 2 or (model["folds"] and deadline.has_passed):
            continue
        model["folds"].append(_fit_members(inputs, sample, ~hidden, hidden, seed + index))
        for name, own in _member_scores(
            model["folds"][-1], {n: x[hidden] for n, x in inputs.items()}, num_classes
        ).items():
            scores[name][hidden] = own
        judged |= hidden
    if not model["folds"]:  # One group holds all that differs, so nothing can be held out.
        judged[:] = True
        model["folds"].append(_fit_members(inputs, sample, judged, judged, seed))
        scores = _member_scores(model["folds"][0], inputs, num_classes)

    recent = _calibration_weights(age) * judged
    model["blend"], model["bias"] = _fit_blend(scores, sample._replace(weight=recent * sizes / sizes.mean()))
    blended = _blended(model, scores)
    if not num_classes:
        model["intervals"] = fit_intervals(_numbers(model, blended, sizes), y, sizes, recent, model["bounds"][0])
    held_out = _as_answers(model, blended, sizes)
    held_out[~judged] = answers(model, Rows(rows.x[~judged], rows.rates[~judged]))
    return model, held_out


def answers(model: Model, rows: Rows) -> np.ndarray:
    """Return each class's probability, ``[n, C]``; or the number and the two ends of its interval, ``[n, 3]``."""
    parts = [np.zeros((0, model["num_classes"] or 3))]
    for start in range(0, len(rows.x), ROWS_AT_ONCE):
        own = Rows(*(part[start : start + ROWS_AT_ONCE] for part in rows))
        inputs = _inputs(model, own)
        blends = [_blended(model, _member_scores(fold, inputs, model["num_classes"])) for fold in model["folds"]]
        parts.append(_as_answers(model, np.mean(blends, 0), _sizes(model, own.rates)))
    return np.concatenate(parts)


def _number_scale(y: np.ndarray, rates: np.ndarray, num_classes: int) -> dict:
    if num_classes:
        return {"centre": 0.0, "unit": 1.0, "bounds": (0.0, 1.0)}
    # Only a number that is never negative, or is a share, is known to stay so.
    low, high = 0.0 if y.min() >= 0 else -np.inf, 1.0 if not rates.shape[1] and 0 <= y.min() <= y.max() <= 1 else np.inf
    if rates.shape[1]:
        return {"centre": 0.0, "unit": float(np.abs(y).mean()), "bounds": (float(low), float(high))}
    return {"centre": float(y.mean()), "unit": float(y.std()), "bounds": (float(low), float(high))}


def _sizes(model: Model, rates: np.ndarray) -> np.ndarray:
    """Trees cannot go beyond the range that they were trained on, so they predict a ratio to this."""
    own = 0 if model["num_classes"] else np.abs(rates).sum(1, dtype=np.float64) / max(1, rates.shape[1])
    return np.full(len(rates), model["unit"]) + own


def _inputs(model: Model, rows: Rows) -> dict[str, np.ndarray]:
    """What each member reads."""
    x = rows.x[:, model["features"].numpy()]
    inputs = {"trees": members.binned(x, model["edges"]), "linear": x}
    if rows.rates.shape[1] and not model["num_classes"]:
        inputs["own past"] = np.c_[rows.rates, np.full(len(x), model["unit"])] / _sizes(model, rows.rates)[:, None]
    return inputs


def _fit_members(
    inputs: dict[str, np.ndarray], sample: Sample, shown: np.ndarray, hidden: np.ndarray, seed: int
) -> dict:
    own = {name: sample._replace(x=x) for name, x in inputs.items()}
    fitted = {
        "trees": members.fit_trees(own["trees"].rows(shown), own["trees"].rows(hidden), seed),
        "linear": members.fit_linear(own["linear"].rows(shown)),
    }
    return fitted | ({"own past": members.fit_rates(own["own past"].rows(shown))} if "own past" in own else {})


def _member_scores(fold: dict, inputs: dict[str, np.ndarray], num_classes: int) -> dict[str, np.ndarray]:
    return {
        name: members.tree_scores(fold[name], x, num_classes)
        if name == "trees"
        else members.linear_scores(fold[name], x)
        for name, x in inputs.items()
    }


def _deal(group: np.ndarray, count: int, seed: int) -> np.ndarray:
    distinct, codes = np.unique(group, return_inverse=True)
    if len(distinct) < count:
        codes = np.arange(len(group))
    return np.random.default_rng(seed).permutation(codes.max() + 1)[codes] % count


def _calibration_weights(age: np.ndarray) -> np.ndarray:
    choices = [0.5 ** (half_lives * age) for half_lives in (CALIBRATION_HALF_LIVES, HALF_LIVES)]
    return choices[0] if choices[0].sum() >= MIN_CALIBRATION_WEIGHT else choices[1]


def _fit_blend(scores: dict[str, np.ndarray], sample: Sample) -> tuple[dict[str, float], Tensor]:
    """The weights, none below 0, and the bias that give the least loss. For classes, that calibrates them too."""
    stacked, y, weight = np.stack(list(scores.values())), sample.y, sample.weight[:, None]
    count, width = len(stacked), stacked.shape[2]
    start = np.r_[np.full(count, 1 / count), np.zeros(width)]
    variance = np.average(np.square(stacked.mean(0)[:, 0] - y), weights=sample.weight) + 1e-12

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        blended = np.tensordot(parameters[:count], stacked, 1) + parameters[count:]
        if sample.num_classes:
            logs = log_softmax(_logits(blended), 1)
            flags = y[:, None] == np.arange(sample.num_classes)
            losses, slopes = -(logs * flags), (np.exp(logs) - flags)[:, -width:]
        else:
            slopes = (blended - y[:, None]) / variance
            losses = slopes * (blended - y[:, None]) / 2
        slopes, away = weight * slopes, parameters - start
        gradient = np.r_[np.tensordot(stacked, slopes, 2), slopes.sum(0)] + BLEND_PENALTY * away
        return (weight * losses).sum() + BLEND_PENALTY * away @ away / 2, gradient

    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * count + [(None, None)] * width).x
    return dict(zip(scores, found[:count].tolist())), torch.from_numpy(found[count:].copy())


def _blended(model: Model, scores: dict[str, np.ndarray]) -> np.ndarray:
    return sum(weight * scores[name] for name, weight in model["blend"].items()) + model["bias"].numpy()


def _logits(scores: np.ndarray) -> np.ndarray:
    return np.c_[np.zeros(len(scores)), scores] if scores.shape[1] == 1 else scores


def _numbers(model: Model, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return (model["centre"] + sizes * scores[:, 0]).clip(*model["bounds"])


def _as_answers(model: Model, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    if model["num_classes"]:
        return softmax(_logits(scores), 1)
    values = _numbers(model, scores, sizes)
    return np.c_[values, interval_ends(model["intervals"], values, sizes).clip(*model["bounds"])]
