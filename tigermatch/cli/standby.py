"""A process that loads the engine ahead of time, and then runs the commands that it is given.

The page keeps one waiting, since loading takes longer than a run of a few thousand people. It reads
a JSON object from standard input: the `folder` to work in, the `log`, and the `commands`.
"""

import json
import os
import sys
from importlib import import_module

from tigermatch.cli import program


def _run_when_asked() -> None:
    for module in ("tigermatch.cli.results", "tigermatch.report.solve_run", "dask.threaded"):
        import_module(module)
    if not (text := sys.stdin.read()):
        return
    job = json.loads(text)
    os.chdir(job["folder"])
    log = os.open(job["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log, stream.fileno())
    for command in job["commands"]:
        sys.argv[1:] = command
        try:
            program()
        except SystemExit as ending:
            if ending.code:
                raise


if __name__ == "__main__":
    _run_when_asked()
