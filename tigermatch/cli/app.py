"""The Typer application on which the commands register, and the layout of its help."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperGroup

from tigermatch.version import __version__

# The panels of --help, in their order. What none of them lists comes first, under a plain title.
COMMAND_PANELS = {
    "Start here": ("ui", "demo", "init"),
    "Run a round": ("check", "match", "group", "solve", "recommend", "explain", "forget"),
    "Likes and rank lists": ("factorize", "ranks"),
    "Research": ("train", "evaluate", "simulate", "tensors", "synth"),
    "Many runs, and clusters": ("grid", "collect", "submit", "status"),
}
OPTION_PANELS = {
    "Change or check an earlier result": ("--repair", "--played", "--audit", "--accept-broken"),
    "Fine-tuning": (
        *("--model", "--solver", "--preferences", "--proposers", "--receivers-propose"),
        *("--effort", "--time-limit", "--seed"),
    ),
    "Large runs and clusters": ("--prune", "--threads", "--workers", "--scheduler"),
}


class _Commands(TyperGroup):
    """Puts the commands and their options into the panels."""

    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        ordered = _in_panels(list(self.commands.values()), COMMAND_PANELS, lambda c: c.name)
        self.commands = {command.name: command for command in ordered}
        _place_options(self)


def _place_options(command: Any) -> None:
    command.params = _in_panels(command.params, OPTION_PANELS, lambda option: option.opts[0])
    for inner in getattr(command, "commands", {}).values():
        _place_options(inner)


def _in_panels(
    items: list[Any], panels: dict[str, tuple[str, ...]], name_of: Callable[[Any], str]
) -> list[Any]:
    """The items in the order of the panels, each with the title of its own."""
    titles = {name: title for title, names in panels.items() for name in names}
    places = {name: place for place, name in enumerate(titles)}
    for item in items:
        if name_of(item) in titles:
            item.rich_help_panel = titles[name_of(item)]
    return sorted(items, key=lambda item: places.get(name_of(item), -1))


# Plain tracebacks: Typer's own can print local variables, and so people's answers.
app = Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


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
    """Decide who should meet whom.

    New here? `tigermatch ui` does it all on a page in your browser.
    `tigermatch demo` shows a round of made-up people.
    For your own form's export, run `tigermatch init` and then `tigermatch match`.
    """
