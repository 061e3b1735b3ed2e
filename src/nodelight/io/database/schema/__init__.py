"""How the tables fit together: finding their keys and times, and drawing the result."""
