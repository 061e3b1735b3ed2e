"""Methods that find communities."""
