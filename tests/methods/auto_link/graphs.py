"""Small graphs whose missing links are known."""

import numpy as np
import pandas as pd


def people(count=120, seed=0):
    """Everyone lives in a town and speaks its language, works for a random firm, and is married both ways."""
    draws = np.random.default_rng(seed)
    rows = [(f"town{town}", "language", f"tongue{town % 6}") for town in range(12)]
    for person in range(count):
        town = draws.integers(12)
        rows += [(f"p{person}", "lives_in", f"town{town}"), (f"p{person}", "speaks", f"tongue{town % 6}")]
        rows += [(f"p{person}", "works_for", f"firm{draws.integers(8)}"), (f"p{person}", "married", f"p{person ^ 1}")]
    return pd.DataFrame(rows, columns=["source", "relation", "target"])


def without_languages(edges, count=10):
    """The edges less what the first few people speak, and those rows."""
    is_hidden = (edges["relation"] == "speaks") & edges["source"].isin([f"p{person}" for person in range(count)])
    return edges[~is_hidden], edges[is_hidden]


def shop(users=150, items=200, seed=0):
    """Each user has about eight items of one of ten shelves. The items' table names the shelves."""
    draws = np.random.default_rng(seed)
    rows = [(u, i) for u in range(users) for i in range(u % 10, items, 10) if draws.random() < 80 / items]
    table = pd.DataFrame({"item": range(items), "shelf": [f"shelf {item % 10}" for item in range(items)]})
    return pd.DataFrame(rows, columns=["user", "item"]), table


def letters(rows=2500, seed=0):
    """A log in which most rows repeat one of sixty pairs, and half of those fall silent halfway."""
    draws = np.random.default_rng(seed)
    pairs = [(first, first + 40 + step) for first in range(30) for step in (0, 7)]
    log = [
        pairs[draws.integers(60 if time < rows / 2 else 30)] if draws.random() < 0.9 else draws.choice(80, 2, False)
        for time in range(rows)
    ]
    return pd.DataFrame(log, columns=["source", "target"]).assign(time=range(rows)), pairs[:30]
