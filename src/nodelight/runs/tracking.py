"""Weights & Biases, on request only, and never with a prompt."""

import netrc
import os
from pathlib import Path
from urllib.parse import urlparse

import pandas as pd
from lightning.pytorch.loggers import WandbLogger

from nodelight.messages import say
from nodelight.runs.folder import CHECKPOINT

MOST_TABLE_ROWS = 10_000


def wandb_logger(project: str, folder: Path | None, group: str | None) -> WandbLogger:
    """Online if the user is logged in, and otherwise offline."""
    mode = os.environ.get("WANDB_MODE", "online")
    if mode == "online" and not _logged_in():
        mode = "offline"
    # W&B writes from a process of its own, which keeps the working directory that it was started in.
    place = str(Path(os.environ.get("WANDB_DIR") or folder or ".").absolute())
    if mode == "offline":
        say(f"W&B is offline. After `wandb login`, upload the run with: wandb sync {place}/wandb/offline-run-*")
    import wandb

    name = folder.name if folder else None
    return WandbLogger(
        name, place, project=project, mode=mode, group=group, settings=wandb.Settings(silent=True, console="off")
    )


def log_tables(logger: WandbLogger, tables: dict[str, pd.DataFrame]) -> None:
    for key, table in tables.items():
        logger.log_table(key, dataframe=table.head(MOST_TABLE_ROWS))


def log_checkpoint(logger: WandbLogger, folder: Path) -> None:
    logger.experiment.log_artifact(str(folder / CHECKPOINT), name=f"model-{logger.experiment.id}", type="model")


def _logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    try:
        return host in netrc.netrc(os.environ.get("NETRC")).hosts
    except (OSError, netrc.NetrcParseError):
        return False
