"""What the ranks of a trained method share. A function that can use them takes them as an argument."""
