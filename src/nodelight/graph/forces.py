"""Maps in two dimensions, on which near neighbours stay near.

The forces are those of t-SNE (van der Maaten and Hinton, 2008), with the repulsion summed on a grid by FFT (Linderman
et al., 2019), so a step takes linear time. The libraries for t-SNE and UMAP take longer to start or run than a whole
report may. All of this runs on the CPU, and holds each position as a complex number.
"""

from functools import lru_cache

import numpy as np
import scipy
from scipy.sparse import csr_array

MOMENTUM, GRAVITY, GROUP_PULL = 0.85, 6e-4, 1e-2
STEPS_PER_WEIGHT_UPDATE = 10
COVERED = 0.3
"""``spread`` gives the dots about this share of the map's area."""


def force_layout(
    affinity: csr_array, points: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Lay out the nodes, with attraction between related nodes and repulsion between all.

    Args:
        affinity: The attraction between nodes, ``[N, N]``, with rows that sum to about one.
        points: Vectors, ``[N, D]``, whose two main directions give the places to start from.
        groups: Each node's group, or -1. The members of a group are drawn towards its centre.
        seed: Seeds the noise that separates equal points.

    Returns:
        The places, ``[N, 2]``, on a map that is wider than it is tall.
    """
    random, count = np.random.default_rng(seed), len(points)
    attraction = csr_array((affinity + affinity.T) / 2, dtype=np.float32)
    strength, mass = attraction.data.copy(), np.maximum(attraction.sum(1), 1)
    steps, cells = (400, 32 if count <= 300 else 64) if count <= 5_000 else (int(np.clip(4e6 / count, 80, 300)), 128)
    place = _start(points, random)
    velocity, averaging = np.zeros_like(place), None if groups is None else _averaging(groups)
    for step in range(steps):
        # Early on, attraction is strong, so that whole groups settle before single nodes do.
        early = max(0.0, 1 - 2 * step / steps)
        if step % STEPS_PER_WEIGHT_UPDATE == 0:
            gaps = place.repeat(np.diff(attraction.indptr)) - place.take(attraction.indices)
            attraction.data = strength / (1 + gaps.real**2 + gaps.imag**2)
            total = attraction.sum(1)
        force = (_complex(attraction @ _pairs(place)) - total * place) / mass
        force += _repulsion(place, cells, random) / (2.5 + 4 * early)
        force -= GRAVITY * (0.5 * place.real + 1.2j * place.imag)
        if groups is not None:
            centres = _complex(averaging @ _pairs(place))[groups + 1]
            force += (GROUP_PULL + 0.3 * early**2) * (centres - place) * (groups >= 0)
        velocity = MOMENTUM * velocity + force
        place += velocity
    place -= place.mean()
    return _pairs(place * np.exp(-0.5j * np.angle((place**2).sum())))


def spread(places: np.ndarray, seed: int = 0) -> np.ndarray:
    """Rescale the places, ``[N, 2]``, and thin out dense areas, so that dots one unit wide hardly overlap."""
    random, count = np.random.default_rng(seed), len(places)
    side = np.sqrt(max(count, 120) / COVERED)
    place = _complex(places) * float(side / max(1e-9, np.ptp(places[:, 0]) / 1.2, np.ptp(places[:, 1]) * 1.2))
    place += 0.3 * _complex(random.standard_normal((count, 2), np.float32))
    cells = int(np.clip(side / 2, 16, 128))
    for _ in range(25 if count <= 20_000 else 12):
        # Move nodes out of overfull cells, along the flow of an incompressible fluid.
        cell, counts, width = _count_in_cells(place, cells, random)
        excess = np.maximum(counts / width**2 - 0.95, 0)
        place += 0.5 * width * scipy.fft.ifft2(scipy.fft.fft2(excess.clip(max=2)) * _outflow(cells)).ravel()[cell]
        # The flow moves all of a cell's nodes alike, so noise is added to separate them.
        noise = _complex(random.standard_normal((count, 2), np.float32))
        place += 0.25 * width * np.sqrt(excess).ravel()[cell] * noise
    for _ in range(int(np.clip(1.5e5 / count, 1, 30))):
        first, second = scipy.spatial.KDTree(_pairs(place), balanced_tree=False).query_pairs(1, output_type="ndarray").T
        gap = place[first] - place[second]
        push = 0.5 * gap * (1.05 / np.abs(gap).clip(1e-6) - 1)
        np.add.at(place, first, push)
        np.add.at(place, second, -push)
    return _pairs(place)


def _start(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    points = points - points.mean(0)
    axes = np.linalg.eigh(points.T @ points)[1][:, ::-1][:, :2]
    start = np.pad(points @ axes, ((0, 0), (0, 2 - axes.shape[1])))
    return _complex(start / max(1e-9, start.std()) + 0.05 * random.standard_normal(start.shape))


def _averaging(groups: np.ndarray) -> csr_array:
    """Return the matrix that takes the mean over each group. The first row is for group -1."""
    shares = 1 / np.bincount(groups + 1)[groups + 1]
    return csr_array((shares.astype(np.float32), (groups + 1, np.arange(len(groups)))))


def _repulsion(place: np.ndarray, cells: int, random: np.random.Generator) -> np.ndarray:
    cell, counts, width = _count_in_cells(place, cells, random)
    closeness, push = _kernels(cells, width)
    spectrum = scipy.fft.fft2(counts)
    total = float((np.abs(spectrum) ** 2 * closeness).mean()) - len(place)
    return scipy.fft.ifft2(spectrum * push).ravel()[cell] * (len(place) / max(total, 0.1 * len(place)))


def _count_in_cells(place: np.ndarray, cells: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each node's cell, the counts on a grid with room for an FFT to wrap around, and a cell's width.

    The grid shifts at random, so the layout shows no grid lines. Its width takes few values, to reuse kernels.
    """
    x, y = place.real - place.real.min(), place.imag - place.imag.min()
    width = float(1.15 ** np.ceil(np.log(max(x.max(), y.max(), 1) / (cells - 1)) / np.log(1.15)))
    cell = (x / width + random.random()).astype(np.intp) * 2 * cells + (y / width + random.random()).astype(np.intp)
    return cell, np.bincount(cell, minlength=4 * cells**2).astype(np.float32).reshape(2 * cells, -1), width


def _offsets(cells: int) -> np.ndarray:
    steps = scipy.fft.fftfreq(2 * cells, 1 / (2 * cells))
    return (steps[:, None] + 1j * steps).astype(np.complex64)


@lru_cache(maxsize=4)
def _kernels(cells: int, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the spectra of t-SNE's closeness, 1 / (1 + d²), and of the push that goes with it."""
    offsets = width * _offsets(cells)
    closeness = 1 / (1 + np.abs(offsets) ** 2)
    return scipy.fft.fft2(closeness).real, scipy.fft.fft2(offsets * closeness**2)


@lru_cache(maxsize=1)
def _outflow(cells: int) -> np.ndarray:
    """Return the spectrum of the flow away from a source of one unit."""
    offsets = _offsets(cells)
    return scipy.fft.fft2(offsets / (2 * np.pi * np.abs(offsets).clip(1) ** 2))


def _pairs(place: np.ndarray) -> np.ndarray:
    return place.astype(np.complex64, copy=False).view(np.float32).reshape(-1, 2)


def _complex(pairs: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)[:, 0]
