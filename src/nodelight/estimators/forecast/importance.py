"""Which features a forecast relies on."""

import numpy as np

from nodelight.estimators.forecast.model import Model, Rows, answers

MIN_CORRELATION = 0.7
"""Features that are this alike are shuffled together."""


def feature_shares(model: Model, rows: Rows, rate_features: tuple[int, ...]) -> dict[int, float]:
    """Return each feature's share of the importance, largest first.

    Importance is how far the answers move when a feature is shuffled among the rows. A model spreads its weight over
    features that are alike, which would make each seem idle. So those are shuffled together, and share the result in
    proportion to what each does alone.

    Args:
        rate_features: The feature that each of the rows' rates is made from. The rate is shuffled with it.
    """
    features = model["features"].numpy()
    alone = _movement(model, rows, rate_features, list(features[:, None]))
    centred = rows.x[:, features] - rows.x[:, features].mean(0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-12
    alike, left, groups = np.abs(centred.T @ centred) >= MIN_CORRELATION, alone > 0, []
    for place in np.argsort(-alone, kind="stable"):
        if left[place]:
            groups.append(np.union1d(np.flatnonzero(alike[place] & left), [place]))
            left[groups[-1]] = False
    shares = np.zeros(len(features))
    for group, whole in zip(groups, _movement(model, rows, rate_features, [features[group] for group in groups])):
        shares[group] = whole * alone[group] / alone[group].sum()
    order = np.argsort(-shares, kind="stable")
    return {int(features[place]): float(shares[place] / shares.sum()) for place in order if shares[place] > 0}


def _movement(model: Model, rows: Rows, rate_features: tuple[int, ...], groups: list[np.ndarray]) -> np.ndarray:
    """The square of the mean change in the answers when each group of features is shuffled."""
    x, rates = (np.tile(part, (len(groups) + 1, 1, 1)) for part in rows)
    for index, group in enumerate(groups):
        x[index][:, group] = np.roll(rows.x[:, group], 1, axis=0)
        columns = np.flatnonzero(np.isin(rate_features, group))
        rates[index][:, columns] = np.roll(rows.rates[:, columns], 1, axis=0)
    found = answers(model, Rows(np.concatenate(x), np.concatenate(rates))).reshape(len(x), len(rows.x), -1)
    return np.abs(found[:-1] - found[-1])[..., : model["num_classes"] or 1].sum(2).mean(1) ** 2
