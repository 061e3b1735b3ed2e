"""Colours for groups, chosen so that neighbours on the map differ."""

from collections.abc import Sequence

import numpy as np

PALETTE = (
    "#3a6fd8 #f08a24 #2e9e5b #d9434e #8e5bd0 #22b5c4 #e879b9 #8c5a35 #b3b82a #1f3f7a "
    "#f2c53d #0f6b68 #a3246f #85b4f2 #7dd18b #f7a08b #c4a1ee #5b7018 #c832d6 #6b7c93"
).split()
RAMP = "#f2cf4a #a8c94f #4fb57a #23939a #2f66a3 #46307e".split()
"""From low to high. It darkens all the way, so that it can be read without telling hues apart."""
QUIET_RAMP = "#b4c6e4 #93add9 #7293cd #5377b8 #3a5a99 #233c70".split()
"""For values that are not a result of the run, such as the number of neighbours."""
BLANK = "#c3c8d0"


def distances(colours: list[str]) -> np.ndarray:
    """Return how different each pair of colours looks, as their distance in Oklab (Ottosson, 2020)."""
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    to_cones = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
    to_lab = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
    lab = np.cbrt(linear @ to_cones.T) @ to_lab.T
    return np.linalg.norm(lab[:, None] - lab, axis=2)


def choose_colours(centres: np.ndarray, radii: np.ndarray, kept: Sequence[str] = ()) -> list[str]:
    """Return a colour for each group, given largest first as discs on a map of width one.

    The first groups have the ``kept`` colours. Of the rest, the largest each get a colour of their own, and later ones
    take the colour least like their neighbours'.
    """
    similarity = np.exp(-((distances(PALETTE) / 0.12) ** 2))
    chosen = np.zeros(len(centres), np.int64)
    chosen[: len(kept)] = [PALETTE.index(colour) for colour in kept]
    for group in range(len(kept), len(centres)):
        gaps = (np.linalg.norm(centres[:group] - centres[group], axis=1) - radii[:group] - radii[group]).clip(0)
        cost = similarity[:, chosen[:group]] @ (1 / (1 + (gaps / 0.02) ** 2))
        uses = np.bincount(chosen[:group], minlength=len(PALETTE))
        cost += uses * (1e6 if group < len(PALETTE) else 0.02)
        # All else being equal, the first colours are the easiest to tell apart.
        chosen[group] = (cost + 0.02 * np.arange(len(PALETTE)) * (group < len(PALETTE))).argmin()
    return [PALETTE[index] for index in chosen]
