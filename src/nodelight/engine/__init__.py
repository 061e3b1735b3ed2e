"""The one path that Python and the command line share, and the only writer of run folders."""

from nodelight.engine.api import fit, load
from nodelight.engine.result import Result
from nodelight.report.dashboard import Dashboard

__all__ = ["Dashboard", "Result", "fit", "load"]
