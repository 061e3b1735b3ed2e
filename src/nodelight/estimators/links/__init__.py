"""AutoLink's boosted trees, which score pairs of nodes. They run on the CPU, in NumPy and SciPy."""
