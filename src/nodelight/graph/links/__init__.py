"""Graphs as link prediction reads them: pairs of nodes, or triples that also name a relation."""
