"""Self-training: a clustering network learns from targets that are made of its own clusters."""
