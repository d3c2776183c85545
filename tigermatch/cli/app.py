"""The Typer application on which the commands register."""

from typing import Annotated

from typer import Exit, Option, Typer

from tigermatch.version import __version__

# Plain tracebacks: Typer's own can print local variables, and so people's answers.
app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tigermatch {__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Decide who should meet whom."""
