"""One run, from a method and a datamodule to its outputs and its folder."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import psutil
import torch
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.loggers.logger import DummyLogger
from lightning.pytorch.strategies import ParallelStrategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from nodelight.data import GraphData
from nodelight.data.summary import describe_split, summarize
from nodelight.engine import optimizers
from nodelight.engine.destination import Destination
from nodelight.engine.isolation import isolated, settle_rank
from nodelight.engine.keeping import run_features
from nodelight.engine.relearning import relearn
from nodelight.errors import InputError, LostRank, TrainingError, is_out_of_memory
from nodelight.interrupts import interruptible
from nodelight.linalg.threads import within_quota
from nodelight.messages import is_rank_zero, log, say, working
from nodelight.methods.base import AnyMethod
from nodelight.methods.gradient import GradientMethod
from nodelight.methods.memory import advice
from nodelight.parallel.ranks import ALONE
from nodelight.report.dashboard import Dashboard
from nodelight.report.page import Report
from nodelight.runs.checkpoint import RESUMED_TRAINER_SETTINGS, checkpoint_file, read_checkpoint, restore
from nodelight.runs.folder import CHECKPOINT, CONFIG, SUMMARY, RunFolder, config_text
from nodelight.runs.saved import Outputs, tables_to_keep, write_outputs
from nodelight.runs.tracking import RUN_ID, Tracking, log_checkpoint, log_report, log_tables
from nodelight.tasks.attention import attention_table
from nodelight.tasks.base import Task
from nodelight.tasks.dataset import Dataset
from nodelight.tasks.forecast import as_answered
from nodelight.tasks.prediction import Prediction
from nodelight.training.checkpoints import RunCheckpoint
from nodelight.training.devices import is_live_gpu, prediction_device
from nodelight.training.distributed import is_lost_rank, launch_early, ranks_of, reruns_the_script
from nodelight.training.slurm import requeue_signal, requeueing
from nodelight.training.trainer import as_list, make_trainer, on_one_device, predict_callbacks, quiet_lightning
from nodelight.writing import recording_writes

Stage = Literal["fit", "validate", "test", "predict"]


@dataclass
class Run:
    """A request to fit or apply a method. The command line, ``nl.fit`` and studies all make one.

    Args:
        out: The run folder. None writes none, and True chooses a fresh name.
        trainer: Keywords for the Trainer.
        trainer_config: The same as a config file holds them, if they include objects.
        optimization: The optimiser and the schedule that the command line names.
        reload: Read the graph again, even if the datamodule holds it.
        is_command: The process exists for this run alone, so every rank but 0 ends it once its share is done.
    """

    stage: Stage
    method: AnyMethod
    data: GraphData
    out: str | Path | Literal[True] | None = None
    seed: int = 0
    ckpt_path: str | Path | None = None
    wandb: str | None = None
    wandb_group: str | None = None
    wandb_checkpoint: bool = False
    wandb_tables: bool = False
    wandb_report: bool = False
    report: bool = True
    trainer: dict[str, Any] = field(default_factory=dict)
    trainer_config: dict[str, Any] | None = None
    optimization: optimizers.Specs = field(default_factory=dict)
    reload: bool = True
    is_command: bool = False
    folder: RunFolder | None = field(default=None, init=False)
    _wandb_id: str | None = field(default=None, init=False)

    def execute(self) -> Outputs:
        """Do the run, write its folder if it has one, and return what it found."""
        check_seed(self.seed)
        try:
            with (
                interruptible(),
                requeueing(self._requeue_signal, self._has_work_left),
                isolated(),
                quiet_lightning(),
                within_quota(),
            ):
                self._restore()
                trainer, saver = self._make_trainer()
                destination = Destination(self.out, self._config(), self.ckpt_path if self._fitting else None)
                destination.check()
                if self.is_command and self._fitting and self._may_train_on_ranks:
                    launch_early(trainer)
                with self._working("reading the graph"):
                    trainer = self._attach(trainer, saver)
                with self._recording(destination, trainer, saver):
                    return self._run(trainer)
        except MisconfigurationException as error:
            raise InputError(f"Trainer settings: {error}") from None
        except (MemoryError, RuntimeError) as error:
            if is_lost_rank(error):
                saved = self.folder and (self.folder.path / CHECKPOINT).exists() and self.folder.path
                raise LostRank(error, saved or None) from error
            if not is_out_of_memory(error):
                raise
            raise TrainingError(f"{type(self.method).__name__} ran out of memory. {advice(self.method)}") from None

    @property
    def _fitting(self) -> bool:
        return self.stage == "fit"

    @property
    def _may_train_on_ranks(self) -> bool:
        """Whether it has weights is known only once it is built. The methods that have them have a learning rate."""
        return (
            isinstance(self.method, GradientMethod) and hasattr(self.method, "lr") and not self.method.tags.one_device
        )

    @property
    def _requeue_signal(self) -> int | None:
        return requeue_signal(as_list(self.trainer.get("plugins")))

    def _working(self, what: str) -> AbstractContextManager[None]:
        return working(what, shown=self.trainer.get("enable_progress_bar") is not False)

    def _has_work_left(self) -> bool:
        return not (self.is_command and self.folder and (self.folder.path / SUMMARY).exists())

    @property
    def _options_of_a_second_fit(self) -> dict[str, Any]:
        names = {*RESUMED_TRAINER_SETTINGS, "enable_progress_bar", "deterministic"} - {"max_steps"}
        return {name: value for name, value in self.trainer.items() if name in names}

    def _restore(self) -> None:
        """Take the weights, the seed and the settings that shape training from the checkpoint, if there is one."""
        if self.ckpt_path is not None:
            checkpoint = read_checkpoint(self.ckpt_path)
            self.seed = restore(self.method, checkpoint).seed
            if self._fitting:
                saved, self._wandb_id = checkpoint.get("trainer_settings", {}), checkpoint.get(RUN_ID)
                self.trainer = {name: saved[name] for name in RESUMED_TRAINER_SETTINGS if name in saved} | self.trainer
                self.optimization = optimizers.resumed(checkpoint.get("optimization", {}), self.optimization)
        if self._fitting and self.trainer.get("max_epochs") is None and self.trainer.get("max_steps", -1) == -1:
            self.trainer = self.trainer | {"max_epochs": self.method.epochs}

    def _make_trainer(self) -> tuple[Trainer, RunCheckpoint]:
        resumed = {name: value for name, value in self.trainer.items() if name in RESUMED_TRAINER_SETTINGS}
        saver = RunCheckpoint(
            None,
            {"trainer_settings": resumed, "optimization": self.optimization},
            periodic=self.trainer.get("enable_checkpointing") is not False,
            requeue_signal=self._requeue_signal,
        )
        options = self.trainer | {"enable_checkpointing": True}
        trainer = make_trainer(options, [saver])
        settle_rank(trainer)
        return trainer, saver

    def _config(self) -> dict[str, Any]:
        plain = {name: value for name, value in self.trainer.items() if isinstance(value, int | float | str | None)}
        config = {"seed_everything": self.seed, "model": self.method.spec()}
        if self.data.is_reproducible:
            config["data"] = self.data.spec()
        trainer = {"accelerator": "auto", "devices": 1} | plain | (self.trainer_config or {})
        return config | {"trainer": dict(sorted(trainer.items()))} | self.optimization

    def _attach(self, trainer: Trainer, saver: RunCheckpoint) -> Trainer:
        """Read the graph and check the method against it. Return the Trainer to use, which may have fewer devices."""
        method = self.method
        seed_everything(self.seed, verbose=False)
        if self.reload:
            self.data.load(method.task, method.schema, self.seed, method.tags.uses_all_columns)
        dataset = self.data.loaded_for(method.task, method.schema, method.tags.uses_all_columns).dataset
        self._summary = summarize(dataset, brief=True)
        say("\n".join(self._summary))
        method.notes = []
        method.attach(self.data, training=self._fitting)
        if self._fitting:
            optimizers.install(method, self.optimization)
        if method.task.supervised and self.stage != "predict":
            if not self._fitting and not len(dataset.parts.get("test" if self.stage == "test" else "val", ())):
                raise InputError(f"There are no unseen, labelled nodes to {self.stage} on. Use predict instead.")
            method.note(describe_split(dataset))
        is_parallel = isinstance(trainer.strategy, ParallelStrategy)
        if is_parallel and not (self._fitting and method.has_gradients and not method.tags.one_device):
            why = f"{type(method).__name__} works on threads" if self._fitting else "Prediction is a single pass"
            method.note(f"{why}, so it uses one device.")
            return make_trainer(on_one_device(self.trainer | {"enable_checkpointing": True}), [saver])
        if trainer.world_size > 1 and isinstance(method, GradientMethod) and method.nodes_per_step is None:
            method.note("Every device repeats the whole graph, which gains little. --data.batch_size shares the work.")
        return trainer

    @contextmanager
    def _recording(self, destination: Destination, trainer: Trainer, saver: RunCheckpoint) -> Iterator[None]:
        """Hold the folder and the loggers open. If the run leaves no checkpoint and no answer, remove what it wrote."""
        tracking, failed = None, True
        path, self.folder = destination.open(type(self.method).__name__, self.data.dataset.source.name)
        with recording_writes() as written:
            try:
                if self._fitting and path and (path / CHECKPOINT).exists():
                    say(f"{path} holds this run, unfinished, so it goes on from its checkpoint.")
                    self.ckpt_path = path
                    self._wandb_id = read_checkpoint(path).get(RUN_ID)
                if self.folder:
                    self.folder.write_text(CONFIG, config_text(destination.config))
                    saver.path = self.folder.path / CHECKPOINT
                    if self.trainer.get("logger") is True:
                        trainer.loggers = [CSVLogger(self.folder.path, name="logs", version="")]
                        written += [self.folder.path / "logs" / name for name in ("hparams.yaml", "metrics.csv", "")]
                if self.wandb and is_rank_zero():
                    tracking = Tracking(self.wandb, path, self.wandb_group, self._wandb_id)
                saver.settings[RUN_ID] = tracking.id if tracking else self._wandb_id
                if self.wandb:  # Lightning's own callbacks expect a logger on every rank or on none.
                    trainer.loggers = [*trainer.loggers, tracking.logger if tracking else DummyLogger()]
                # Its ranks decide together, so each needs one, even if only the first has a logger.
                if (trainer.loggers or trainer.world_size > 1) and not _dashboards(trainer):
                    trainer.callbacks.insert(0, Dashboard(names=self.wandb_tables))  # type: ignore[attr-defined]
                for logger in trainer.loggers:
                    logger.log_hyperparams(destination.config)
                yield
                failed = False
            finally:
                try:
                    written += tracking.finish(failed) if tracking else []
                finally:
                    if self.folder:
                        self.folder.release(written)

    def _run(self, trainer: Trainer) -> Outputs:
        method, device = self.method, trainer.strategy.root_device
        costs = {}
        if self._fitting:
            if is_live_gpu(device):
                torch.cuda.reset_peak_memory_stats(device)
            began = time.perf_counter()
            resume = self.ckpt_path and checkpoint_file(self.ckpt_path)
            with self._working("fitting"):
                trainer.fit(method, datamodule=self.data, ckpt_path=resume, weights_only=True)
            # In full precision, as any later prediction from the checkpoint will be.
            alone = prediction_device(trainer)
            with self._working("fitting to every label"):
                has_changed = trainer.world_size == 1 and relearn(
                    method, self.data, alone | self._options_of_a_second_fit
                )
            if has_changed and self.folder:
                trainer.save_checkpoint(self.folder.path / CHECKPOINT, weights_only=False)
            callbacks = predict_callbacks(self.trainer.get("callbacks")) if is_rank_zero() else []
            with (
                method.sharing(ranks_of(trainer) if reruns_the_script(trainer) else ALONE),
                self._working("predicting"),
            ):
                make_trainer(alone | {"enable_checkpointing": False}, callbacks).predict(method, datamodule=self.data)
            costs = {"time/fit_seconds": time.perf_counter() - began} | _peak_memory(device)
        else:
            quiet = {} if self.stage == "predict" else {"verbose": False}
            with self._working("predicting"):
                getattr(trainer, self.stage)(method, datamodule=self.data, **quiet)
        if self.is_command and not is_rank_zero():
            sys.exit(0)
        assert method.prediction is not None
        task, dataset, prediction = as_answered(method.task, self.data.dataset, method.prediction)
        with self._working("scoring"):
            outputs = self._outputs(task, dataset, prediction, costs, device)
        if is_rank_zero():
            with self._working("writing the answers and the report" if self.report else "writing the answers"):
                self._publish(trainer, task, dataset, prediction, outputs)
        return outputs

    def _outputs(
        self, task: Task, dataset: Dataset, prediction: Prediction, costs: dict[str, float], device: torch.device
    ) -> Outputs:
        metrics = {} if self.stage == "predict" else task.score(dataset, prediction) | costs
        if self.stage == "validate":
            metrics = {name: value for name, value in metrics.items() if not name.startswith("test/")}
        return Outputs(
            task.table(dataset, prediction),
            None if prediction.embedding is None else prediction.embedding.float().contiguous().numpy(),
            metrics,
            pd.DataFrame(self.method.history or {"epoch": [], "seconds": []}) if self._fitting else pd.DataFrame(),
            dataset.whole_adj.to_scipy(),
            {
                "command": self.stage,
                "task": task.name,
                "method": type(self.method).__name__,
                "preset": self.method.preset_label,
                "graph": dataset.source.name,
                "seed": self.seed,
                "device": torch.cuda.get_device_name(device) if is_live_gpu(device) else device.type,
                "versions": {name: version(name) for name in ("nodelight", "torch", "lightning")},
                "data": self._summary,
                "notes": self.method.notes,
                "details": prediction.details,
            },
            **tables_to_keep(dataset.source),
            features=run_features(dataset, task, prediction),
        )

    def _publish(
        self, trainer: Trainer, task: Task, dataset: Dataset, prediction: Prediction, outputs: Outputs
    ) -> None:
        is_heard = log.isEnabledFor(logging.INFO)
        files = task.files(dataset, prediction) if self.folder or trainer.loggers or is_heard else {}
        if self.folder and prediction.attention:
            files["attention.csv"] = attention_table(prediction.attention, dataset.source.nodes.directory.keys)
        has_page = bool(self.folder and self.report) or self.wandb_report
        report = Report(task, dataset, prediction, outputs, files, self.method, has_page)
        if self.folder:
            if task.name == "links" and not self._fitting:  # ``links`` on this folder needs the model.
                trainer.save_checkpoint(self.folder.path / CHECKPOINT)
            outputs.first_links = files.get("links.csv")
            for name, content in files.items():
                (self.folder.write_json if isinstance(content, dict) else self.folder.write_csv)(name, content)
            try:
                if self.report:
                    self.folder.write_text("report.html", report.html())
            except Exception:  # The answers must not be lost with the page. After a signal, a retry writes both.
                write_outputs(self.folder, outputs)
                raise
            write_outputs(self.folder, outputs)
        for dashboard in _dashboards(trainer):
            part = {"predict": None, "validate": "val"}.get(self.stage, "test")
            dashboard.draw_answer(trainer, self.method, self.method.prediction or prediction, part)
        for logger in trainer.loggers:
            logger.log_metrics(outputs.metrics, step=trainer.current_epoch)
            if isinstance(logger, WandbLogger):
                log_tables(logger, report.tables(), with_text=self.wandb_tables)
                if self.wandb_report:
                    log_report(logger, report.html())
                if self.wandb_checkpoint and self.folder and self._fitting:
                    log_checkpoint(logger, self.folder.path / CHECKPOINT)
            logger.finalize("success")
        if is_heard:
            say(_closing_lines(report, self.folder))


def _dashboards(trainer: Trainer) -> list[Dashboard]:
    return [callback for callback in trainer.callbacks if isinstance(callback, Dashboard)]  # type: ignore[attr-defined]


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed is {seed}, but must lie between 0 and 2^32 - 1.")


def _peak_memory(device: torch.device) -> dict[str, float]:
    if sys.platform == "win32":
        peak = psutil.Process().memory_info().peak_wset
    else:
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    on_gpu = {"memory/gpu_peak_mb": torch.cuda.max_memory_allocated(device) / 2**20} if is_live_gpu(device) else {}
    return {"memory/peak_mb": peak / 2**20} | on_gpu


def _closing_lines(report: Report, folder: RunFolder | None) -> str:
    outputs, metrics, lines = report.outputs, report.metrics, []
    if "time/fit_seconds" in metrics:
        name = outputs.info["method"] + (f" (preset {preset})" if (preset := outputs.info.get("preset")) else "")
        lines.append(f"{name}: {len(outputs.history):,} epoch(s) in {metrics['time/fit_seconds']:.1f} s.")
    lines += report.summary()
    return "\n".join([*lines, f"Wrote {folder.path}"] if folder else lines)
