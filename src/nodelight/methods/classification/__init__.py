"""Methods that fill in missing labels."""
