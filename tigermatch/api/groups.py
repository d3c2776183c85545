"""The public function that puts a cohort in groups."""

from collections.abc import Sequence
from typing import Any

from tigermatch.api.calls import Folder, Where
from tigermatch.api.docstrings import documented
from tigermatch.api.options import Model, running
from tigermatch.cohort import Cohort
from tigermatch.data.groupings import Grouping
from tigermatch.io.groups import GroupsSource, RoomsSource


@documented
def group(
    cohort: Cohort,
    size: int | str | Sequence[int] | None = None,
    *,
    rooms: RoomsSource | None = None,
    aim: str | None = None,
    rounds: int | None = None,
    effort: float | None = None,
    time_limit: float | None = None,
    audit: GroupsSource | None = None,
    repair: GroupsSource | None = None,
    played: int | None = None,
    model: Model = None,
    seed: int | None = None,
    min_score: float | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    folder: Folder = None,
    progress: bool = False,
    **settings: Any,
) -> Grouping:
    """Put a cohort in groups, in which every pair and every whole group obeys the rules.

    Parameters
    ----------
    {cohort}
    {size}
    aim : {"total", "worst-off"}, optional
        What to make as high as possible: the total score of all pairs within groups, or the lowest
        mean score that anyone has with their group. By default the config's, or else "total".
    {rounds}
    time_limit : float, default 30
        In seconds, for the exact solver.
    audit : table, run folder or Grouping, optional
        Groups to check, with the columns `group` and `id`. No solver runs, and the result's
        `broken` names the pairs and the groups that break a rule.
    repair : table, run folder or Grouping, optional
        Earlier groups, to be changed as little as possible. With `audit`, the given groups are
        their repair.
    {model}
    {seed}
    min_score : float, optional
        Every pair within a group must score above this. By default the config's, or else none.
    {where}
    {settings}

    Returns
    -------
    Grouping
        Its `groups`, the scores of their `pairs`, who is `unmatched` and why, and in `details` a
        proven `bound` on the best possible. Over several rounds it has everyone's `schedules`.

    Examples
    --------
    >>> import tigermatch as tm
    >>> import pandas as pd
    >>> form = pd.DataFrame({"id": list("abcdef"), "Tidy": [1, 5, 1, 5, 1, 5]})
    >>> config = {"question": [{"column": "Tidy", "max": 5}], "model": "pam"}
    >>> groups = tm.group(tm.read_cohort(form, config=config), size=3).groups
    >>> sorted(groups.groupby("group")["id"].agg("".join))
    ['ace', 'bdf']
    """
    options = settings | {"model": model, "seed": seed, "min_score": min_score}
    where = Where(threads, workers, scheduler, client, folder, progress)
    asked: dict[str, Any] = {"size": size, "rooms": rooms, "aim": aim, "rounds": rounds}
    asked |= {"effort": effort, "time_limit": time_limit}
    asked |= {"audit": audit, "repair": repair, "played": played}
    with running(cohort, options, where, "group", asked) as run:
        return run.group(run.read_group_request(**asked))
