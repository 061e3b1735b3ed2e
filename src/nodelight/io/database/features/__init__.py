"""Features along the keys: which are made, the queries that compute them, and those that would leak."""
