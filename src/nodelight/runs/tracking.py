"""Weights & Biases, on request only. Its own settings and credentials decide; we only prevent a prompt."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash
from lightning.pytorch.loggers import WandbLogger

from nodelight.errors import InputError
from nodelight.messages import say
from nodelight.urls import without_passwords

MAX_TABLE_ROWS = 10_000
RUN_ID = "wandb_id"
"""The key under which a checkpoint names its W&B run."""


class Tracking:
    """One run's W&B logger.

    Args:
        folder: The run folder. It names the W&B run and holds its files, unless the user has set those in W&B.
        resumed_id: The W&B run of the checkpoint that a fit resumes. The fit goes on in it.
    """

    def __init__(self, project: str, folder: Path | None, group: str | None, resumed_id: str | None = None) -> None:
        import wandb

        self.callers_run = wandb.run
        # W&B writes from a process of its own, which keeps the working directory that it was started in.
        settings = wandb.setup().settings
        self.place = Path(settings.root_dir if "root_dir" in settings.model_fields_set else folder or ".").absolute()
        try:
            run = None if self.callers_run else self._start(project, folder, group, resumed_id)
        except wandb.Error as error:
            raise InputError(f"W&B: {error}") from None
        self.logger = WandbLogger(save_dir=self.place, project=project, experiment=run)

    def _start(self, project: str, folder: Path | None, group: str | None, resumed_id: str | None) -> Any:
        """Start the run. ``WandbLogger`` would pass W&B a retired argument, which it warns of."""
        import wandb

        settings = wandb.setup().settings
        options: dict[str, Any] = {"project": project, "group": group, "dir": self.place}
        offline = settings.mode in ("offline", "dryrun")
        if not offline and settings.mode != "disabled" and not wandb.login(prompt=False, verify=False):
            offline, options["mode"] = True, "offline"
        if offline:
            say(
                f"W&B is offline. After `wandb login`, upload the run with: wandb sync {self.place}/wandb/offline-run-*"
            )
        is_valid = isinstance(resumed_id, str) and re.fullmatch(r"\w[\w.-]*", resumed_id)
        if settings.run_id is None and (run_id := resumed_id if is_valid else _job_run_id(folder)):
            # Offline, each part has a folder of its own, and `wandb sync` joins those that share an id.
            options |= {"id": run_id, "resume": settings.resume or "allow"}
        # The console would send column names and values, which the user has not asked to share.
        quiet: dict[str, Any] = {"silent": True, "console": "off"}
        quiet = {name: value for name, value in quiet.items() if name not in settings.model_fields_set}
        if any(without_passwords(argument) != argument for argument in sys.argv):
            quiet["x_disable_meta"] = True  # W&B's metadata holds the command line.
        name = settings.run_name or (folder.name if folder else None)
        run = wandb.init(name=name, settings=wandb.Settings(**quiet), **options)
        run.define_metric("trainer/global_step")
        run.define_metric("*", step_metric="trainer/global_step", step_sync=True)
        return run

    @property
    def id(self) -> str:
        """The id of the W&B run."""
        return self.logger.experiment.id

    def finish(self, failed: bool) -> list[Path]:
        """End the W&B run, unless the caller began it. Return the paths that it wrote, each before its folder."""
        import wandb

        if (run := wandb.run) is None or run is self.callers_run:
            return []
        own, top = Path(run.dir).parent, self.place / "wandb"
        run.finish(exit_code=int(failed))
        links = [top / name for name in ("latest-run", "debug.log", "debug-internal.log", ".gitignore")]
        return [*sorted(own.rglob("*"), reverse=True), own, *links, top]


def _job_run_id(folder: Path | None) -> str | None:
    """Return an id that a SLURM job finds again, even if it was requeued before it had a checkpoint."""
    if folder is None or "SLURM_JOB_ID" not in os.environ:
        return None
    return xxhash.xxh64_hexdigest(os.fsencode(f"{os.environ['SLURM_JOB_ID']} {folder.absolute()}"))


def log_tables(logger: WandbLogger, tables: dict[str, pd.DataFrame], with_text: bool) -> None:
    """Log the tables' numbers. Ids, names and descriptions go too only ``with_text``."""
    for key, table in tables.items():
        logger.log_table(key, dataframe=(table if with_text else table.select_dtypes("number")).head(MAX_TABLE_ROWS))


def log_report(logger: WandbLogger, page: str) -> None:
    """Log the report as a panel. It holds the nodes' ids and columns."""
    import wandb

    logger.experiment.log({"report": wandb.Html(page, inject=False, data_is_not_path=True)})


def log_checkpoint(logger: WandbLogger, path: Path) -> None:
    logger.experiment.log_artifact(str(path), name=f"model-{logger.experiment.id}", type="model")
