"""Methods that embed nodes."""
