"""Target updates, early stopping, history and scoring. Methods bring these along themselves."""
