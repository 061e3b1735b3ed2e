"""Related tables: reading them, finding their keys and times, and aggregating along the keys with DuckDB."""
