"""Tables and their cells: numbers, dates, ids, lists and words, as people write them."""
