"""Many runs: seeds, ablations, grids, and their tables."""

from nodelight.experiments.runner import compare

__all__ = ["compare"]
