"""Who cannot be trusted to the side that a log's links give them.

Links place people by whom they answer, so a man who likes men lands among the women. He would then
be shown to men who seek women, and they would learn whom he seeks.
"""

import numpy as np
from numpy.typing import NDArray

from tigermatch.intake.factors import NO_MARKET, Decisions, Sides
from tigermatch.intake.side_labels import NEITHER, Labels
from tigermatch.kernels.pair_codes import pair_codes
from tigermatch.market.log_sides import SIGN, sides_of
from tigermatch.runtime.progress import note

Flags = NDArray[np.bool_]
_MOST_CONTRADICTED = 0.25  # of those with a label; with more, the labels are not about the sides
_MOST_WITHIN = 0.2  # of the decisions of a person who has no label


def contradicted(sides: Sides, label: Labels) -> Flags:
    """Those whose label is not that of their side, which is the one that most people bear out."""
    sign, market = SIGN[sides.side], sides.market.clip(0)
    known = np.where(abs(label) == 1, label, 0) * (sign != 0)
    turn = np.sign(np.bincount(market, known * sign))[market]
    wrong = (known != 0) & (known != sign * turn)
    mixed = (np.bincount(market, known > 0) > 0) & (np.bincount(market, known < 0) > 0)
    # With one label in a market, the other side is of those who have none, or else of the same.
    others = np.bincount(market, (known == 0) & (sign != 0)) > np.bincount(market, wrong)
    return (wrong & (mixed | others)[market]) | ((label == NEITHER) & (sign != 0))


def unrelated(wrong: Flags, label: Labels) -> bool:
    """Whether so many are contradicted that the sides are something other than the labels."""
    return bool(wrong.sum() > max(2, _MOST_CONTRADICTED * np.count_nonzero(label)))


def doubtful(sides: Sides, decisions: Decisions, wrong: Flags, sure: Flags) -> Flags:
    """The `wrong`, and those whose own decisions speak against their side.

    Where the side is `sure`, it is enough to seek the other one as well.
    """
    sign, people = SIGN[sides.side] * ~wrong, len(wrong)
    placed, out = sign != 0, wrong.copy()
    if wrong.any():  # whoever is linked to them alone was placed by them
        counted = decisions.of(placed[decisions.sender] & placed[decisions.receiver])
        out |= placed & ~sure & ~counted.involve(people)
    within, across = _by_side(decisions, sign)
    if not len(within.liked):
        return out
    (likes_in, all_in), (likes_across, all_across) = (_counts(d, people) for d in (within, across))
    out |= ((likes_in > 0) & (likes_across == 0)) | ((all_in > 0) & (all_across == 0))
    unplaced = ~sure & (all_in > _MOST_WITHIN * (all_in + all_across))
    # Someone who likes both sides could be of either. A like for one of the unplaced shows nothing.
    both = _counts(within.of(~unplaced[within.receiver]), people)[0] > 0
    return out | unplaced | (both & ~sure)


def without(sides: Sides, out: Flags) -> Sides:
    return Sides(np.where(out, 0, sides.side), np.where(out, NO_MARKET, sides.market))


def split_by_gender(sides: Sides, decisions: Decisions, label: Labels) -> Sides:
    """Divide the markets of one population in which most people like one gender alone.

    Whoever seeks the other gender joins a market of two sides, and whoever seeks only their own
    a market of that gender. Those with neither label get none.
    """
    market, sign = sides.market.clip(0), np.where(abs(label) == 1, label, 0)
    free = (sides.side == 0) & (sides.market != NO_MARKET)
    one, other = (np.bincount(market, free & (sign == s)) > 0 for s in (1, -1))
    free &= (one & other)[market]
    sign = sign * free
    if not free.any() or not _selective(decisions, sign):
        return sides
    within, across = (_counts(part, len(sign))[0] for part in _by_side(decisions, sign))
    own_only = (within > 0) & (across == 0)
    market = np.where(own_only, sides.market + len(one) * (1 + (sign > 0)), sides.market)
    split = Sides(np.where(free, sides_of(sign * ~own_only), sides.side), market)
    split = without(split, free & (sign == 0))
    numbers = np.unique(np.append(split.market, NO_MARKET), return_inverse=True)[1][:-1] - 1
    return Sides(split.side, numbers.astype(np.int32))


def _selective(decisions: Decisions, sign: NDArray[np.integer]) -> bool:
    """Whether most of those whom chance would give likes of both genders like only one."""
    sender, receiver, liked = decisions
    sender, receiver, _ = decisions.of(liked & (sign[sender] != 0) & (sign[receiver] != 0))
    likes, first = np.bincount(sender), np.bincount(sender, sign[receiver] > 0)
    likes, first, share = likes[likes > 1], first[likes > 1], first.sum() / max(len(sender), 1)
    by_chance = share**likes + (1 - share) ** likes
    excess = np.count_nonzero((first == 0) | (first == likes)) - by_chance.sum()
    spread = np.sqrt(by_chance @ (1 - by_chance))
    return bool(excess > max((1 - by_chance).sum() / 2, 2 * spread))


def _by_side(decisions: Decisions, sign: NDArray[np.number]) -> tuple[Decisions, Decisions]:
    """Those within a side and those across. A pass in reply to a like says nothing of seeking."""
    alike = sign[decisions.sender] * sign[decisions.receiver]
    within = decisions.of(alike > 0)
    pairs = pair_codes(within.sender, within.receiver)
    return within.of(within.liked | ~np.isin(pairs, pairs[within.liked])), decisions.of(alike < 0)


def _counts(decisions: Decisions, people: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each person's likes, and all their decisions."""
    sender, _, liked = decisions
    return np.bincount(sender[liked], minlength=people), np.bincount(sender, minlength=people)


def note_left_out(out: NDArray[np.bool_]) -> None:
    """It gives a count alone: a name would tell whom that person seeks."""
    if out.any():
        note(
            f"People whose gender or own decisions do not fit one side: {out.sum():,} of "
            f"{len(out):,}. They get no candidate, and are shown to nobody. To serve them, give "
            "--people with each one's gender and whom they seek, and a `seeks` rule."
        )


def note_markets(sides: Sides) -> None:
    if sides.markets > 1:
        note(
            f"The log falls into {sides.markets:,} groups with no like or pass between them, and "
            "does not tell which of their sides belong together. Each keeps to itself, so whoever "
            "has answered all of theirs gets no candidate. To join them, give `factorize` the "
            "sender's side (--side COLUMN), or --people with a `side` column or a rule on sides."
        )
