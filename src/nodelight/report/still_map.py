"""The map as a static picture, for print and for browsers with JavaScript off."""

import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodelight.report.groupings import Grouping
from nodelight.report.node_map import ASPECT, Legend, NodeMap
from nodelight.report.words import shorten

UNITS, MAX_DOTS, MAX_LABELS, NAMED_HUBS, ALWAYS_NAMED = 2000, 25_000, 250, 30, 12
LETTER, LINE = 0.0088, 0.019
"""A label's letters are about this wide, and its lines this tall, on a map of width one."""


class Label(NamedTuple):
    """A name on the map, with its centre in percent of the map's width and height. A node's has no colour."""

    left: float
    top: float
    tag: str
    lines: list[str]
    colour: str


def dots(node_map: NodeMap, grouping: Grouping, legend: Legend) -> list[tuple[str, float, str]]:
    """Return the colour, stroke width and SVG path of each kind of dot. A large map has fewer, larger ones."""
    drawn = node_map.sample(MAX_DOTS)
    x, y = (node_map.places[drawn] * UNITS).round().astype(np.int64).T
    colours = np.array(legend.colours)[grouping.codes[node_map.nodes[drawn]]]
    moves = pd.Series([f"M{left} {top}h0" for left, top in zip(x.tolist(), y.tolist())], dtype=object)
    width = 0.1 * node_map.spacing * UNITS * np.sqrt(len(node_map.nodes) / len(drawn))
    kinds = moves.groupby([node_map.dot_sizes[drawn], colours])
    return [(colour, round(size * width, 1), "".join(path)) for (size, colour), path in kinds]


def labels(node_map: NodeMap, grouping: Grouping, legend: Legend) -> list[Label]:
    """Return the names that fit, from the largest group. If hardly any group has one, name the hubs."""
    boxes = np.zeros((0, 4))
    placed = []

    def place(x: float, y: float, tag: str, lines: list[str], colour: str) -> bool:
        nonlocal boxes
        texts = [f"{tag} {lines[0]}", *lines[1:]] if lines else [tag]
        half = np.array([LETTER * max(map(_width, texts)), LINE * len(texts)]) / 2
        middle = np.clip([x, y], half, [1, 1 / ASPECT] - half)
        if (np.abs(boxes[:, :2] - middle) < boxes[:, 2:] + half).all(1).any():
            return False
        boxes = np.vstack([boxes, [*middle, *half]])
        placed.append(Label(round(100 * middle[0], 1), round(100 * ASPECT * middle[1], 1), tag, lines, colour))
        return True

    for rank, (code, x, y, radius, lines) in enumerate(legend.labels[:MAX_LABELS]):
        tag, colour = str(code) if grouping.numbered else "", legend.colours[code]
        # A small group's name goes above or below it, so as not to hide it. If neither fits, try its number alone.
        choices = [lines] if rank < ALWAYS_NAMED or radius > 0.7 * LINE else []
        if tag:
            choices.append([])
        for text in choices:
            aside = radius + LINE * max(1, len(text)) / 2
            shifts = [0, -aside, aside] if radius > LINE * max(0.5, len(text)) else [-aside, aside]
            if any(place(x, y + shift, tag, text, colour) for shift in shifts):
                break
    if len(legend.labels) < 3:
        hubs = node_map.context.best_known[:NAMED_HUBS]
        for node in hubs[node_map.position[hubs] >= 0]:
            x, y = node_map.places[node_map.position[node]]
            place(x, y - 0.6 * LINE, "", [shorten(node_map.context.names[node], 28)], "")
    return placed


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
