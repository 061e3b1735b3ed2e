"""The one path that Python and the command line share, and the only writer of run folders."""

from nodelight.engine.api import Result, fit, load

__all__ = ["Result", "fit", "load"]
