"""``fit``, ``validate``, ``test``, ``predict`` and ``inspect``, as a LightningCLI."""

import re
import warnings
from functools import cached_property
from typing import Any, NoReturn

import yaml
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch.optim import Optimizer

from nodelight.cli.arguments import PARSER_MODE, with_defaults
from nodelight.data import GraphData
from nodelight.engine.isolation import isolated
from nodelight.engine.run import Run, check_seed
from nodelight.errors import InputError, printable
from nodelight.messages import working
from nodelight.methods import Method
from nodelight.training.trainer import DEFAULTS, quiet_lightning


class TerseParser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise InputError(shorten(message)) from None


class NodelightCLI(LightningCLI):
    """Parses and instantiates. The engine builds the Trainer and runs it, as it does for ``nl.fit``."""

    def __init__(self, command: str, args: list[str]) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "LightningCLI's args parameter")
            super().__init__(
                Method,
                GraphData,
                subclass_mode_model=True,
                subclass_mode_data=True,
                trainer_defaults=DEFAULTS,
                seed_everything_default=0,
                parser_class=TerseParser,
                parser_kwargs={
                    "prog": f"nodelight {command}",
                    "description": _description(),
                    "parser_mode": PARSER_MODE,
                },
                args=args,
                run=False,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--out", type=str | None, help="The run folder. Default: runs/<method>-<graph>-<time>.")
        parser.add_argument("--ckpt_path", type=str | None, help="A checkpoint, or its run folder, to resume or apply.")
        parser.add_argument("--wandb", type=str | None, metavar="PROJECT", help="Track the run in this W&B project.")
        parser.add_argument("--wandb_checkpoint", type=bool, default=False, help="Log the checkpoint as an artifact.")
        parser.add_argument(
            "--wandb_tables", type=bool, default=False, help="Send W&B ids, names and descriptions too."
        )
        parser.add_argument("--wandb_report", type=bool, default=False, help="Send W&B the report, with all it shows.")
        parser.add_argument("--report", type=bool, default=True, help="Write report.html.")
        parser.add_optimizer_args((Optimizer,))
        parser.add_lr_scheduler_args()

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        super().parse_arguments(parser, args)
        check_seed(self.config.seed_everything)

    def instantiate_trainer(self, **kwargs: Any) -> Any:
        return None

    @cached_property
    def written(self) -> dict[str, Any]:
        """The settings as a config file holds them."""
        return yaml.safe_load(self.parser.dump(self.config, skip_validation=True))

    def changed_trainer_settings(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Those that differ from the defaults: as objects, and as a config file holds them."""
        written = self.written["trainer"]
        names = [name for name, value in written.items() if value != self.parser.get_default(f"trainer.{name}")]
        return {name: self.config_init.trainer[name] for name in names}, {name: written[name] for name in names}


def run(command: str, args: list[str]) -> None:
    try:
        with isolated(), quiet_lightning():
            cli = NodelightCLI(command, with_defaults(command, args))
    except (ValueError, MisconfigurationException) as error:
        raise InputError(shorten(str(error))) from None
    config = cli.config
    seed = int(config.seed_everything)
    if command == "inspect":
        with working("reading the graph"):
            lines = cli.datamodule.describe(seed)
        print(printable("\n".join(lines)))
        return
    trainer, trainer_config = cli.changed_trainer_settings()
    Run(
        command,  # type: ignore[arg-type]
        cli.model,
        cli.datamodule,
        out=config.out or True,
        seed=seed,
        ckpt_path=config.ckpt_path,
        wandb=config.wandb,
        wandb_checkpoint=config.wandb_checkpoint,
        wandb_tables=config.wandb_tables,
        wandb_report=config.wandb_report,
        report=config.report,
        optimization={name: cli.written[name] for name in ("optimizer", "lr_scheduler") if cli.written.get(name)},
        trainer=trainer,
        trainer_config=trainer_config,
        is_command=True,
    ).execute()


def shorten(message: str) -> str:
    """The parser explains every type that a value failed to be. Keep the key, and the reasons that say something."""
    lines = [re.sub(r"^[\s-]+", "", line) for line in message.splitlines()]
    noise = (
        "Does not validate against",
        "Subtypes:",
        "Errors:",
        "Expected a <class 'NoneType'>",
        "Given value",
        "For further",
    )
    kept = [line[:400] for line in dict.fromkeys(lines) if line and not line.startswith(noise)]
    return re.sub(r'Parser key "([^"]+)":', r"--\1:", " ".join(kept[:6]))


def _description() -> str:
    methods, graphs = (", ".join(sorted(base.subclasses())) for base in (Method, GraphData))
    return f"Methods: {methods}. Graphs: {graphs}. --model.help NAME and --data.help NAME list their settings."
