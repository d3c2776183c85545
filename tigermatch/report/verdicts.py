"""A result in a few sentences."""

from tigermatch.data.groupings import Grouping
from tigermatch.data.results import Matching, counted


def verdict(result: Matching | Grouping) -> str:
    if isinstance(result, Grouping):
        return _of_groups(result)
    return _of_groups(result.timetable) if result.timetable else _of_pairs(result)


def _of_pairs(matching: Matching) -> str:
    why = matching.details.get("auto")
    return (
        f"Solver: {matching.solver}{f', since {why}' if why else ''}. "
        f"Pairs: {len(matching.pairs):,}. Unmatched: {len(matching.unmatched):,} of "
        f"{matching.people:,}. Blocking pairs: {matching.blocking_pairs:,} "
        f"(checked: {matching.checked})."
    )


def _of_groups(grouping: Grouping) -> str:
    details, rounds = grouping.details, grouping.details["rounds"]
    sizes = grouping.sizes
    groups = counted(len(sizes), "pair" if (sizes == 2).all() else "group")
    groups += f" in {rounds} rounds" * (rounds > 1)
    words = [f"{groups}. Unmatched: {len(grouping.unmatched):,} of {grouping.people:,}."]
    if rounds > 1:
        most = details["most_sit_outs"]
        words.append(
            f"Sit-outs: {details['sit_outs']:,}" + f", at most {most} each" * bool(most) + "."
        )
    if details.get("broken"):
        words.append("They break rules, so no bound applies.")
    elif details["status"] == "optimal":
        words.append("The result is proven optimal.")
    elif None not in (worst := details["worst"], best := details.get("worst_bound")):
        words.append(f"The worst-off scores {worst:.4g}; no grouping gives more than {best:.4g}.")
    else:
        words.append(f"The total is within {details['gap']:.2%} of the best possible.")
    about = "about " * (details["checked"] == "sample")
    return " ".join([*words, f"Swaps that both people would want: {about}{details['swaps']:,}."])
