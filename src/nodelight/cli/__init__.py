"""The ``nodelight`` command, which is also called ``lightning``."""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
from importlib.metadata import entry_points
from types import ModuleType

from nodelight.errors import InputError, TrainingError, is_out_of_memory, printable, unknown
from nodelight.interrupts import interruptible
from nodelight.messages import working
from nodelight.store.free_memory import limits_private_memory
from nodelight.urls import without_passwords

COMMANDS = {
    "fit": ("training", "Train a method on a graph, and write a run folder."),
    "predict": ("training", "Apply a checkpoint to its own graph or to another."),
    "validate": ("training", "As predict, with validation scores."),
    "test": ("training", "As predict, with test scores."),
    "inspect": ("inspect", "Show what was read, and what kind of graph it is."),
    "compare": ("tools", "Run methods x graphs x seeds x settings, and tabulate them."),
    "similar": ("tools", "List the nodes nearest to one, in a run's embedding."),
    "links": ("tools", "List the likeliest missing edges."),
    "explain": ("tools", "List the columns and neighbours that gave a node its answer."),
    "rank": ("tools", "List the most central nodes, by PageRank or another measure."),
    "export": ("tools", "Write a run as GraphML for Gephi, or as NetKit predictions."),
    "cache": ("cache", "Show where large graphs are kept between fits, or clear them."),
}


def main(args: list[str] | None = None) -> int:
    """Run one command, and return the exit status: 2 for a mistake of the user's, 1 for a failed run."""
    command, *rest = (sys.argv[1:] if args is None else args) or ["--help"]
    if command in ("-h", "--help"):
        lines = [f"  {name:<10}{purpose}" for name, (_, purpose) in COMMANDS.items()]
        print("usage: nodelight COMMAND [options]\n", *lines, "\nnodelight COMMAND --help lists its options.", sep="\n")
        return 0
    # With huge pages, torch spends less of each step on page faults. It reads this once, as it starts.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if limits_private_memory():  # Arrow's own allocator sets aside a gigabyte as it starts, which would all count.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A name that the output's encoding lacks is spelled out.
    try:
        if command not in COMMANDS:
            raise unknown("command", command, COMMANDS)
        with interruptible():
            with working("loading the libraries"):
                module = _import(f"nodelight.cli.{COMMANDS[command][0]}", owns_process=args is None)
            module.run(command, rest)
    except InputError as error:
        return _fail(error, 2)
    except TrainingError as error:
        return _fail(error, error.status)
    except KeyboardInterrupt:
        return _fail("Interrupted.", 128 + signal.SIGINT)
    except SystemExit as stop:
        if type(stop) is not SystemExit:  # On SIGTERM, Lightning raises a subclass that exits with 0.
            return _fail("Interrupted.", 128 + signal.SIGTERM)
        if stop.code:
            raise
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        return _fail("Memory ran out. Use a smaller graph, or a machine or job with more memory.", 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


def lightning() -> int:
    """The same program. A first word that is not ours belongs to ``lightning-sdk``, if that is installed."""
    if sys.argv[1:2] and sys.argv[1] not in (*COMMANDS, "-h", "--help"):
        for script in entry_points(group="console_scripts", name="lightning"):
            if script.module.startswith("lightning_sdk"):
                return script.load()()
    return main()


def _import(name: str, owns_process: bool) -> ModuleType:
    """Import a command's module.

    Libraries make a million objects that last to the end. The garbage collector would search those again and again, and
    once more on the way out, which adds half to the time of the imports. So a process that is ours sets them aside.
    """
    if not owns_process:
        return importlib.import_module(name)
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


def _fail(message: object, status: int) -> int:
    """Print the error. Bad input and signals reach every rank, so only rank 0 reports those."""
    rank = int(os.environ.get("LOCAL_RANK", 0))
    if not rank or status == 1:
        text = without_passwords(printable(str(message)))  # The parser's errors repeat the arguments.
        print(f"nodelight{f', local rank {rank}' if rank else ''}: {text}", file=sys.stderr)
    return status
