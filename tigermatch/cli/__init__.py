"""The `tigermatch` command."""

import logging
import pkgutil
import sys
from importlib import import_module

from tigermatch.cli import commands
from tigermatch.cli.app import app
from tigermatch.errors import InputError


def main() -> None:
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}")
    notes = logging.StreamHandler()
    notes.setFormatter(logging.Formatter("note: %(message)s"))
    logging.getLogger("tigermatch").addHandler(notes)
    try:
        app(prog_name="tigermatch")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        mend = "Give the run more, or use fewer people or threads, and run it again."
        print(f"error: there is not enough memory. {mend}", file=sys.stderr)
        sys.exit(2)
    finally:
        logging.getLogger("tigermatch").removeHandler(notes)
