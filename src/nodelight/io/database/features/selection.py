"""Choosing which features a forecast keeps, computing them, and scaling them."""

import hashlib

import numpy as np
import pandas as pd

from nodelight.errors import InputError, listing
from nodelight.io.database.examples import TEST_SHARE, Examples
from nodelight.io.database.features.aggregates import Aggregator
from nodelight.io.database.features.columns import is_listed
from nodelight.io.database.features.definitions import Feature, FeatureMaker
from nodelight.io.database.features.giveaways import find_giveaways, find_totals
from nodelight.io.database.features.paths import Path
from nodelight.io.database.features.prepared import Prepared
from nodelight.io.database.features.scaling import Scaling
from nodelight.io.database.forecast_tables import Past
from nodelight.io.database.plan import Plan
from nodelight.io.database.question import Quantity
from nodelight.io.database.schema.layout import Link
from nodelight.io.database.schema.times import DAY

MIN_FEATURES, MAX_FEATURES, MAX_CELLS = 60, 600, 2**26
"""Many examples get fewer features, so that there are about ``MAX_CELLS`` values in all."""
MIN_KEPT_PARENT = 0.6
"""A link lasts if this share of a target's rows have the same parent as its row before."""
LASTING_TARGETS = 2_000
RATE_WINDOWS = {"last": 1, "longer": 4, "ever": None}
ROWS_AT_ONCE = 2**14


def lasting_links(prepared: Prepared) -> list[tuple[Link, Link]]:
    """Return each link to the target, with the other links of its table that seldom change, such as a player's team."""
    layout, found = prepared.layout, {}
    for link in layout.links_to(prepared.target):
        others = [other for other in layout.links_from(link.table) if other.parent != prepared.target]
        for other in others if prepared.time_origins(link.table) else ():
            own, parent, table = prepared.link(link), prepared.link(other), prepared.table(link.table)
            earlier = f"(SELECT * FROM {table} WHERE t < {prepared.known_by})"
            some = f"SELECT DISTINCT {own} FROM {earlier} ORDER BY 1 LIMIT {LASTING_TARGETS}"
            rows = f"SELECT {own} AS k, t, min({parent}) AS p FROM {earlier} WHERE {own} IN ({some}) GROUP BY 1, 2"
            pairs = f"SELECT p, lag(p) OVER (PARTITION BY k ORDER BY t) AS before FROM ({rows})"
            query = f"SELECT avg((p = before)::INT), count(DISTINCT p), count(*) FROM ({pairs})"
            kept, parents, size = prepared.space.row(query)
            # Among a few parents, a link is kept by chance.
            if parents > 2 and (kept or 0) >= MIN_KEPT_PARENT:
                found[size, str(link), str(other)] = link, other
    # Of several ways to one parent, that through the most rows is kept.
    return list({found[key][1].parent: found[key] for key in sorted(found)}.values())


def within_budget(features: list[Feature], num_examples: int, most: int = MAX_FEATURES) -> list[Feature]:
    """Return as many features as so many examples allow, by their priority, in the order given."""
    features = list({feature.name: feature for feature in reversed(features)}.values())[::-1]
    count = np.clip(MAX_CELLS // num_examples, MIN_FEATURES, most)
    kept = np.argsort([feature.priority for feature in features], kind="stable")[:count]
    return [features[place] for place in sorted(kept)]


def remembered(plan: Plan, features: list[Feature]) -> list[Feature]:
    """Return the features that a trained model had."""
    by_name = {feature.name: feature for feature in reversed(features)}
    if missing := [name for name in plan.features if name not in by_name]:
        raise InputError(f"The model was trained on features that this database does not give: {listing(missing, 3)}.")
    return [by_name[name] for name in plan.features]


def informative(features: list[Feature], values: np.ndarray) -> list[int]:
    """Return the places of the features that vary. Of equal ones, the nearest over all time is kept."""
    first: dict[bytes, int] = {}
    for place in sorted(
        range(len(features)), key=lambda place: (features[place].window is not None, features[place].rows.steps)
    ):
        column = np.nan_to_num(values[:, place], nan=-np.inf, neginf=-np.inf) + np.float32(0)
        if len(column) and column.min() < column.max():
            first.setdefault(hashlib.sha256(column.tobytes()).digest(), place)
    return sorted(first.values())


def describe_examples(
    plan: Plan,
    maker: FeatureMaker,
    features: list[Feature],
    aggregator: Aggregator,
    examples: Examples,
    keys: np.ndarray,
    quantity: Quantity | None,
    path: Path | None,
) -> tuple[np.ndarray, Past]:
    """Return the examples' scaled features, ``[N, F]``, and their own past. A new plan learns which those are.

    Args:
        path: The one to the rows of ``quantity``.
    """
    basic = _basic_features(maker, features, quantity, path)
    chosen = remembered(plan, features) if plan.features else within_budget(features, len(keys))
    computed = [*chosen, *(feature for feature in basic.values() if feature not in chosen)]
    values = aggregator.matrix(computed)
    own = {name: values[:, computed.index(feature)].copy() for name, feature in basic.items()}
    places = list(range(len(chosen)))
    if not plan.features:
        plan.left_out = maker.prepared.left_out | _leaks(maker, chosen, values, examples, keys, quantity)
        learned = values[examples.learned]
        places = [place for place in informative(chosen, learned) if chosen[place].source not in plan.left_out]
        if not places:
            raise InputError(f"Nothing in the database describes the examples of {plan.target} before their dates.")
        plan.features = {chosen[place].name: Scaling.fit(learned[:, place]) for place in places}
    assert maker.horizon is not None
    past, kept = _past(own, examples, quantity, maker.horizon.seconds / DAY), [chosen[place] for place in places]
    sources = [basic[name] for name in RATE_WINDOWS] if past.rates.shape[1] else []
    rate_features = tuple(kept.index(source) if source in kept else -1 for source in sources)
    return _scaled(values, places, plan), past._replace(rate_features=rate_features)


def _scaled(values: np.ndarray, places: list[int], plan: Plan) -> np.ndarray:
    """Those columns, scaled. They are written over ``values``, which may be most of the memory in use."""
    together = Scaling(*np.array(list(plan.features.values())).T)
    scaled = values.reshape(-1)[: len(values) * len(places)].reshape(len(values), len(places))
    for start in range(0, len(values), ROWS_AT_ONCE):
        scaled[start : start + ROWS_AT_ONCE] = together.forward(values[start : start + ROWS_AT_ONCE, places])
    return scaled


def _leaks(
    maker: FeatureMaker,
    features: list[Feature],
    values: np.ndarray,
    examples: Examples,
    keys: np.ndarray,
    quantity: Quantity | None,
) -> dict[str, str]:
    """The undated columns that hold the future. A test that the user chose has no say."""
    target, dates = examples.target, examples.dates
    assert target is not None
    known = np.flatnonzero(target.known if quantity else examples.learned)
    latest = known[dates[known] >= np.quantile(dates[known], 1 if quantity else 1 - TEST_SHARE, method="lower")]
    found = find_totals(features, values, np.arange(examples.num_asked) if quantity else latest)
    y = target.numbers() if target.kind == "numbers" else _flags(*target.encode([]))
    found = find_giveaways(features, values, y, keys, [known, latest]) | found
    use = maker.prepared.space.reader.use
    return {source: why for source, why in found.items() if not is_listed(use, *source.rpartition(".")[::2])}


def _flags(y: np.ndarray, names: list[str]) -> np.ndarray:
    return y > 0 if y.ndim == 2 else y[:, None] == np.arange(min(len(names), 50))


def _basic_features(
    maker: FeatureMaker, features: list[Feature], quantity: Quantity | None, path: Path | None
) -> dict[str, Feature]:
    """What the baselines read: the recency and frequency of the forecast's rows, or else of the nearest dated ones."""
    if path is None:
        dated = [own for own in maker.paths if maker.is_dated(own)]
        nearest = [own for own in dated if own.steps == dated[0].steps]
        sizes = {own: maker.prepared.count_known(own.table) for own in nearest}
        path = max(sizes, key=sizes.__getitem__, default=None)
    if path is None:
        return {}
    basic = {name: Feature(name, path, name) for name in ("recency", "tenure", "dates")}
    basic["dates lately"] = Feature("", path, "dates", window=1)
    if quantity:
        statistic = quantity.function if quantity.factors else "count"
        amount = maker.amount(quantity) if quantity.factors else None
        for name, window in RATE_WINDOWS.items():
            basic[name] = Feature("", path, statistic, amount, window)
    alike = {feature[1:5]: feature for feature in features}
    return {name: alike.get(feature[1:5], feature) for name, feature in basic.items()}


def _past(own: dict[str, np.ndarray], examples: Examples, quantity: Quantity | None, horizon_days: float) -> Past:
    activity = np.array([values for name, values in own.items() if name != "longer"], np.float32)
    activity, rates = activity.reshape(-1, len(examples.ids)).T, np.zeros((len(examples.ids), 0), np.float32)
    if quantity is None:
        rows = pd.DataFrame({"id": examples.ids, "date": examples.dates, "answer": np.nan})
        if examples.target is not None and isinstance(answers := examples.target.values, pd.Series):
            rows["answer"] = answers.where(answers != "").to_numpy(object)
        earlier = rows.sort_values("date", kind="stable").groupby("id")["answer"].shift()
        return Past(earlier.sort_index().to_numpy(object), rates, activity)
    if quantity.function == "any":
        return Past(np.array(["false", "true"], object)[(own["last"] > 0).astype(int)], rates, activity)
    if quantity.function == "mean":
        return Past(np.where(np.isnan(own["last"]), own["ever"], own["last"]), rates, activity)
    horizons = np.maximum(1, np.nan_to_num(own["tenure"]) / horizon_days)
    rates = np.stack([own["last"], own["longer"] / np.minimum(horizons, 4), own["ever"] / horizons], axis=1)
    return Past(own["last"], rates.astype(np.float32), activity)
