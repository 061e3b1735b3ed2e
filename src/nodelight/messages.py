"""What nodelight tells its user. It goes through the ``nodelight`` logger, to standard output, from rank 0 alone."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

from lightning.pytorch.utilities import rank_zero_only
from tqdm import tqdm

Item = TypeVar("Item")
log = logging.getLogger("nodelight")


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stdout)


log.setLevel(log.level or logging.INFO)
log.addHandler(_Console())
log.propagate = False


@rank_zero_only
def say(text: str) -> None:
    log.info(text)


def progress(items: Iterable[Item], what: str) -> Iterable[Item]:
    """A bar for slow preprocessing, which appears only if it does prove slow."""
    shown = log.isEnabledFor(logging.INFO) and getattr(rank_zero_only, "rank", 0) == 0
    interval = 0.1 if sys.stdout.isatty() else 30
    return tqdm(list(items), what, delay=2, leave=False, file=sys.stdout, mininterval=interval, disable=not shown)
