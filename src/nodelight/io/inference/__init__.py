"""What a table means: which column plays which role, the kinds of node, direction, and the join by id."""
