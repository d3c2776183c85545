"""Times each step of the page in Chromium, from the click until it has settled.

    python jobs/page_speed.py [--people N] [--screenshot FILE]

A small programme goes first, so that compiling is not counted.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import heading, row, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from forms import AGREEMENT
from organiser import Organiser, chromium, export, name, page_served

SEED, QUESTIONS = 2027, 40
PAUSE = 2  # seconds before each step, in which an organiser reads the page


def form(folder, people, questions=QUESTIONS):
    answers = np.random.default_rng(SEED).choice(AGREEMENT, (questions - 4, people))
    columns = {f"Statement {k} suits me.": cells for k, cells in enumerate(answers.tolist(), 1)}
    columns |= {"Gender": ["Woman", "Man"], "Seeking": ["Men", "Women"]}
    return export(folder / "form.csv", people, **columns)


def steps(organiser, file):
    """Each step's name, and what takes it."""

    def weigh():
        organiser.column("I plan ahead.").get_by_label("Weight").select_option("Mandatory")
        organiser.settle()

    yield "Bring in the export, and show its columns", lambda: organiser.start("dating", file)
    yield "Change a weight, and show who is left with nobody", weigh
    organiser.go("Settings")
    yield "Match, and list the pairs", lambda: organiser.press("Match")
    yield "Lock a pair", lambda: organiser.press("Lock")
    yield "Search by name", lambda: organiser.search(name(7))
    yield "Show a person", lambda: organiser.follow(name(7), organiser.page.locator("#found"))
    yield "Show what a swap costs", lambda: organiser.follow("to be with")
    yield "Make the swap", lambda: organiser.press("Make this change")
    yield "Undo", lambda: organiser.press("Undo")
    yield "Preview the mails", lambda: organiser.go("Mails")
    organiser.open(name(8))
    yield "Withdraw someone, and repair", lambda: organiser.press("Withdraw")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=5000)
    parser.add_argument("--screenshot", type=Path, help="of a person's page, for the README")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as temporary,
        page_served(root := Path(temporary) / "programmes") as home,
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1100, "height": 780})
        page.set_default_timeout(300_000)
        organiser = Organiser(page, home, root)
        for _, step in steps(organiser, form(root.parent, 100)):
            step()
        if arguments.screenshot:
            organiser.start("dating", form(root.parent, 100, 4), title="Autumn dates")
            organiser.match()
            organiser.open(name(2))
            page.screenshot(path=arguments.screenshot)
        heading(f"With {arguments.people:,} people and {QUESTIONS} questions", "Seconds")
        for label, step in steps(organiser, form(root.parent, arguments.people)):
            page.wait_for_timeout(1000 * PAUSE)
            row(label, f"{timed(step)[0]:.1f}")
