"""Asks the organiser, in a terminal, what each undecided column is."""

from rich.console import Console
from rich.prompt import IntPrompt

from tigermatch.errors import quoted
from tigermatch.io.drafting.choices import choices
from tigermatch.io.drafting.draft import may_be
from tigermatch.io.drafting.findings import Form
from tigermatch.io.drafting.writing import printable
from tigermatch.runtime.progress import say


def settle_by_asking(form: Form) -> None:
    """A column that gets no answer stays undecided in the draft."""
    console = Console(stderr=True)
    for finding in form.undecided:
        if not finding.doubts:  # an earlier answer settled it
            continue
        offered = [*choices(finding, form), None]
        say(printable(f"{quoted(finding.name)} may be {may_be(finding)}."))
        for number, choice in enumerate(offered, 1):
            say(
                printable(f"  {number}. {choice.section.comment if choice else 'Leave it unused.'}")
            )
        numbers = [str(number) for number in range(1, len(offered) + 1)]
        try:
            picked = IntPrompt.ask(
                "Which? Press Enter to decide later",
                console=console,
                choices=numbers,
                default=0,
                show_default=False,
            )
        except EOFError:
            return
        if picked:
            form.settle(finding, offered[picked - 1])
