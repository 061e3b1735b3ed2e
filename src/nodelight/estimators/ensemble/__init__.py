"""The cross-validated ensemble of quick models that AutoClassify and AutoRegress share."""
