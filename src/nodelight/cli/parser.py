"""The parser of the commands that take only a few options."""

import argparse
from typing import NoReturn

from nodelight.errors import InputError


class Parser(argparse.ArgumentParser):
    """Raises ``InputError`` for a bad argument, so that it is reported in one line like any other mistake."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")
