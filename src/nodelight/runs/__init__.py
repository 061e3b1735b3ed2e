"""The run folder: writing it, loading it, tracking, and the report."""
