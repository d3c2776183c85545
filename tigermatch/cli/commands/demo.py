from pathlib import Path

from tigermatch.cli import options as o
from tigermatch.cli.app import app
from tigermatch.cli.commands.match import match
from tigermatch.cli.commands.synth import cohort


@app.command()
def demo(out: o.Out = Path("demo")) -> None:
    """Try it out: match 500 made-up people, and write the report."""
    from tigermatch.runtime.folder import RunFolder
    from tigermatch.runtime.progress import say

    inputs = out / "cohort"
    cohort(inputs, people=500)
    match(o.CohortArguments(inputs / "export.csv", out, config=inputs / "tigermatch.toml"))
    say(f"Open the report in a browser: {RunFolder(out, 'match', 'csv').file('report')}")
