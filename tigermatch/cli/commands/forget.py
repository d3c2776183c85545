from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tigermatch.cli import options as o


@o.command()
def forget(
    person: Annotated[str, Argument(metavar="ID", help="The id of the person to erase.")],
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH...", help="Run folders, factors, indexes, or folders of those."),
    ],
    config: Annotated[
        Path | None, Option(metavar="FILE", help="With pseudonyms: the config that names the key.")
    ] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="With pseudonyms: the key.")] = None,
) -> None:
    """Erase a person from results, at once and for good. The others' history and mails stay."""
    from tigermatch.report.forgetting.steps import forget_person

    print(forget_person(person, paths, config, key))
