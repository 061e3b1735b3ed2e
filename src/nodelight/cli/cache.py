"""``nodelight cache``, which shows and clears the store of prepared graphs."""

from nodelight.cli import COMMANDS
from nodelight.cli.parser import Parser
from nodelight.errors import InputError, printable
from nodelight.store.folder import LOCATION, MAX_GIB, clear, contents, location, size_limit


def run(command: str, args: list[str]) -> None:
    """Print where the store is and how much it holds, after clearing it if that is asked for."""
    parser = Parser(f"nodelight {command}", description=COMMANDS[command][1])
    parser.add_argument("--clear", action="store_true", help="Remove all that no running fit is using.")
    options, folder = parser.parse_args(args), location()
    if folder is None:
        print(f"No graphs are kept. Set {LOCATION} to a folder to keep them.")
        return
    try:
        before = sum(contents(folder).values())
        if options.clear:
            clear(folder)
        held = sum(contents(folder).values())
    except OSError as error:
        raise InputError(f"{folder} cannot be read ({error.strerror}). Set {LOCATION} to another folder.") from None
    if options.clear:
        print(f"Removed {_size(before - held)}." + " Running fits are using the rest." * bool(held))
    print(printable(f"{folder} ({LOCATION}) holds {_size(held)}, of at most {_size(size_limit())} ({MAX_GIB})."))


def _size(count: int) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{count / 2**20:,.1f} MiB"
