"""Graphs for the report's tests, and a way to read a page's data without a browser."""

import html
import itertools
import re

import numpy as np
import pandas as pd

import nodelight as nl
from nodelight.report.payload import read_part

ODD_NAMES = [
    "</script><script>console.error(1)</script>",
    '<img src="missing.png" onerror="console.error(2)">',
    "<!-- {{ 7 * 7 }} &amp; <script>",
    "東京国際空港",
    "مطار القاهرة الدولي",
    "São Paulo",
    "Unbroken" * 20,
]
TEAMS = ["<b>=red</b>", "青チーム", "a team whose name goes on and on, for well over one line of any table", "green"]


def team_tables(size=30, seed=0):
    """Four teams with odd names. A third of the labels and numbers are missing, and n8's are wrong."""
    random, count = np.random.default_rng(seed), 4 * size
    team = np.arange(count) % 4
    chances = np.where(team[:, None] == team, 9 / size, 0.4 / size)
    source, target = np.nonzero(np.triu(random.random((count, count)) < chances, 1))
    ids = np.array([f"n{index}" for index in range(count)])
    known = (np.arange(count) // 4) % 3 != 1
    given = np.where(np.arange(count) == 8, 3, team)
    nodes = {
        "id": ids,
        "name": ODD_NAMES + [f"Person {index}" for index in range(len(ODD_NAMES), count)],
        "<i>city</i>": np.array(["Oslo", "Lima", "<u>Pune</u>", "Kyiv"])[team],
        "salary": [f"secret{index}" for index in range(count)],
        "label": np.where(known, np.array(TEAMS)[given], ""),
        "age": np.where(known, (20 + 15 * given + random.normal(0, 2, count)).round(1), np.nan),
    }
    nodes["<i>city</i>"][random.random(count) < 0.3] = "Rome"
    return pd.DataFrame({"source": ids[source], "target": ids[target]}), pd.DataFrame(nodes)


def teams(label="label", **options):
    other = "age" if label == "label" else "label"
    return nl.Files(*team_tables(), label=label, ignore=["salary", other], **options)


def noise():
    """Random edges, and a random category."""
    random = np.random.default_rng(0)
    edges = pd.DataFrame(random.integers(300, size=(1200, 2)), columns=["source", "target"])
    return nl.Files(edges, pd.DataFrame({"id": range(300), "colour": random.choice(list("abcde"), 300)}))


def frauds(count=1200, third=False):
    """3% are frauds, which mostly link to each other. With ``third``, they hide among two common labels."""
    random, ids = np.random.default_rng(0), np.arange(count)
    label = np.where(random.random(count) < 0.03, "fraud", np.where(third & (ids % 2 == 1), "new", "fine"))
    ends = [random.choice(ids[label == name], (3 * (label == name).sum(), 2)) for name in np.unique(label)]
    if third:
        ends = [np.column_stack([ids.repeat(4), (ids.repeat(4) + 2 * random.integers(count, size=4 * count)) % count])]
    edges = pd.DataFrame(np.vstack([*ends, random.integers(count, size=(count // 4, 2))]), columns=["source", "target"])
    split = np.where(third, random.choice(["train", "test"], count), random.choice(["train", "test", ""], count))
    return nl.Files(edges, pd.DataFrame({"id": ids, "label": np.where(split == "", "", label), "split": split}))


def giants(count=1000):
    """A column tells the sales of the few giants, and nothing tells those of the rest."""
    random = np.random.default_rng(0)
    is_giant = random.random(count) < 0.1
    sales = np.where(is_giant, random.normal(1e7, 1e5, count), np.exp(random.normal(3, 2.5, count)))
    nodes = pd.DataFrame({"id": range(count), "kind": np.where(is_giant, "chain", "shop"), "sales": sales})
    return nl.Files(pd.DataFrame(random.integers(count, size=(2 * count, 2))), nodes, label="sales")


def shoppers():
    """150 people, who each bought a few of 120 products."""
    random, people = np.random.default_rng(0), np.arange(150).repeat(8)
    products = 20 * (people % 6) + random.zipf(1.3, len(people)) % 20
    edges = pd.DataFrame({"user": [f"u{each}" for each in people], "item": [f"p{each}" for each in products]})
    return nl.Files(edges.drop_duplicates(), bipartite=True)


ODD_IDS = ["7", "a b/#?%20", "Ł\"'(é)"]


def towns():
    """300 towns, with routes both ways. The hub has no name, and the ids are not the positions."""
    random, ids = np.random.default_rng(0), np.array([*ODD_IDS, *map(str, range(1000, 1297))])
    source = np.arange(300).repeat(3)
    target = (source + 3 * random.integers(1, 100, len(source))) % 300
    pairs = np.vstack([np.column_stack([source, target]), [(10, other) for other in range(20, 80)]])
    edges = pd.DataFrame(ids[np.vstack([pairs, pairs[5:, ::-1]])], columns=["source", "target"]).drop_duplicates()
    names = ["Łódź", "Tromsø", "Gießen", *(f"Northumberland {index}" for index in range(3, 300))]
    names[10] = ""
    return edges, pd.DataFrame({"id": ids, "name": names})


def weeks(**options):
    """Five teams of 20, a week apart. Teams 0 and 1 merge, w45 moves from team 2 to 3, w99 leaves and w100 arrives."""

    def graph(team, ids):
        pairs = [(a, b) for a, b in itertools.combinations(ids, 2) if team[a] == team[b]]
        edges = pd.DataFrame([*pairs, (0, 40), (41, 60), (61, 80)], columns=["source", "target"]).map("w{}".format)
        crafts = np.array(["Bakers", "Weavers", "Smiths", "Potters", "Masons"])[np.minimum(np.array(ids) // 20, 4)]
        return nl.Files(edges, pd.DataFrame({"id": [f"w{each}" for each in ids], "craft": crafts}), **options)

    team = np.minimum(np.arange(101) // 20, 4)
    later = np.where(team == 1, 0, team)
    later[45] = 3
    return graph(team, list(range(100))), graph(later, [*range(99), 100])


def data_of(page):
    return {name: read_part(page, name) for name in re.findall(r'type="application/json" data-part="([^"]+)"', page)}


def text_of(page, element="body"):
    """The words of the first element of that kind."""
    inside = re.search(rf"(?s)<{element}[ >].*?</{element}>", page)[0]
    return " ".join(html.unescape(re.sub(r"(?s)<script.*?</script>|<[^>]+>", " ", inside)).split())
