"""The links task: what a method sees, and how its suggestions are listed, explained and scored."""
