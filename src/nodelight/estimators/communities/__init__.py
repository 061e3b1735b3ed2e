"""AutoCluster's search for communities."""
