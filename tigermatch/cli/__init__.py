"""The `tigermatch` command."""

import gc
import io
import logging
import pkgutil
import sys
from importlib import import_module

from tigermatch.cli import commands
from tigermatch.cli.app import app
from tigermatch.errors import InputError


def program() -> None:
    """`main` in a process of its own.

    The libraries make many objects that last. Searching those for garbage, as they load and
    again at the exit, would take a sixth of a small run's time.
    """
    gc.set_threshold(5000, 10, 100)
    try:
        main()
    finally:
        gc.freeze()


def main() -> None:
    # On Windows a pipe has a code page without emoji. Standard error already escapes what it lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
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
