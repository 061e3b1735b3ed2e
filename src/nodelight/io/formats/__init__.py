"""File formats: each module turns one kind of file into tables, edge rows or a whole graph."""
