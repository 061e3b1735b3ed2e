"""The estimator behind AutoClassify and AutoRegress when the nodes are examples at several dates."""
