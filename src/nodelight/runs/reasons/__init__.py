"""Why a node has its answer."""
