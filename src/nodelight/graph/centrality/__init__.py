"""Which nodes matter: measures of centrality on SciPy matrices, with a row for each edge's source."""
