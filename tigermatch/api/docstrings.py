"""The parameters that many public functions share, described once."""

import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_SHARED = {
    "cohort": """
        cohort : Cohort
            What `read_cohort` returns.
        """,
    "model": """
        model : str, path, TrainedModel, function or Scorer, optional
            How to score pairs; by default as the config says. A name such as "baseline" or "pam",
            a model file, what `train` returns, or your own scorer: a function `score(rows, cols)`
            that is given two arrays of positions in `cohort.ids`, and returns a symmetric score
            for each of [len(rows), len(cols)] pairs, or NaN for none.
        """,
    "seed": """
        seed : int, optional
            Decides among equal scores, and draws every sample. By default the config's.
        """,
    "min_score": """
        min_score : float, optional
            A pair must score above this. By default the config's, or else the model's own.
        """,
    "prune": """
        prune : bool or dict, optional
            Score only the likely pairs. The result is then approximate, and says how far. A dict
            holds the settings of `[prune]`, such as `{"recall": 0.95}`.
        """,
    "size": """
        size : int, str or (int, int), optional
            Of every group: exactly 4, or a range such as `(4, 5)` or "4-5". By default the
            config's `group_size`.
        rooms : table, dict or list, optional
            Rooms or tables with their own sizes, such as `{"Oak": 4, "Elm": "5-6"}`. A number is
            the most that a room holds. By default the config's.
        """,
    "rounds": """
        rounds : int, optional
            Plan a timetable of this many rounds, in which no two people meet twice. By default
            the config's.
        effort : float, default 1
            Multiplies the steps of the search for groups or a timetable, and so its time.
        played : int, default 0
            In the repair of a timetable, the rounds that are over and stay as they were.
        """,
    "where": """
        threads : int, optional
            Run on this many threads. The default is a thread for each core.
        workers : int, optional
            Or run on a new local cluster of this many processes.
        scheduler : str, optional
            Or run on the Dask cluster at this address.
        client : dask.distributed.Client, optional
            Or run on this client's cluster. Where a call runs never changes its result.
        folder : path, optional
            Save finished work here, so that the same call carries on after a kill, unless it runs
            your own scorer or rule. Workers read their share of the input from here, so none holds
            all of it. A call that succeeds erases its files. By default nothing goes to disk.
        progress : bool, default False
            Whether long steps show a progress bar.
        """,
    "settings": """
        **settings
            Changes to the config's other scoring settings, such as `mandatory="weight"` or
            `baseline={"mean": "arithmetic"}`.
        """,
}


def documented(function: F) -> F:
    """Fill in each line of a docstring that holds only a name in braces, such as `{where}`."""

    def filled(line: re.Match[str]) -> str:
        return textwrap.indent(textwrap.dedent(_SHARED[line[2]]).strip("\n"), line[1])

    function.__doc__ = re.sub(r"(?m)^( *)\{(\w+)\}$", filled, function.__doc__ or "")
    return function
