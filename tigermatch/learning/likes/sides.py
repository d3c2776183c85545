"""Infers the two sides of a market from who liked or passed whom.

Two people are linked if either decided on the other. A side is 1 or 2, and its sign 1 or -1. A
label is the sign that a column of genders or sides gives a person.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from tigermatch.data.factors import NEITHER, NO_MARKET, Decisions, Labels, Sides
from tigermatch.kernels.indices import pair_codes
from tigermatch.runtime.progress import note

# Any tree splits into two sides, so only the links beyond a spanning tree test a split. In one
# population, the best split leaves over a quarter of that many links within a side.
_MOST_WITHIN = 0.2
# If two-sided parts hold a smaller share of those links, they are fragments of one population.
_LEAST_TWO_SIDED = 0.05
_LEAST_AGREEING = 0.9  # of the labels in a market, for them to name its sides
_SMALL = 200  # people, up to whom a dense eigensolver is the quicker
_MOST_ROUNDS = 30
SIGN = np.array([0, 1, -1], np.float32)  # by side
Flags = NDArray[np.bool_]
_MOST_CONTRADICTED = 0.25  # of those with a label; with more, the labels are not about the sides
_MOST_WITHIN_A_SIDE = 0.2  # of the decisions of a person who has no label


def infer_sides(decisions: Decisions, people: int) -> Sides:
    """Each connected part of the log is a market, with two sides if nearly all links cross them."""
    links = _links(decisions, people)
    count, market = connected_components(links, directed=False)
    # In the bipartite double cover, a two-sided part falls into two components. The one that holds
    # a person's first copy tells their side.
    doubled = sparse.block_array([[None, links], [links, None]], format="csr")
    one, other = connected_components(doubled, directed=False)[1].reshape(2, people)
    sign, degree = np.sign(other - one).astype(np.float32), np.diff(links.indptr)
    extra_links = np.bincount(market, degree / 2 - 1) + 1
    members = np.split(market.argsort(kind="stable"), np.bincount(market).cumsum()[:-1])
    for part in np.unique(market[sign == 0]).tolist():
        if extra_links[part] * _MOST_WITHIN >= 1:
            own = members[part]
            sign[own] = _nearly_two_sides(
                links[own][:, own] if count > 1 else links, extra_links[part]
            )
    if extra_links[np.unique(market[sign != 0])].sum() < _LEAST_TWO_SIDED * extra_links.sum():
        return Sides.one_market(np.zeros(people, np.int8))
    numbers = np.full(people, NO_MARKET, np.int32)
    numbers[degree > 0] = np.unique(market[degree > 0], return_inverse=True)[1]
    return Sides(sides_of(sign * (degree > 0)), numbers)


def joined_markets(sides: Sides, label: NDArray[np.int8]) -> Sides:
    """Merge the separate markets whose sides agree with their people's labels."""
    side, market = sides.side, sides.market.clip(0)
    label = label * (side > 0) * (abs(label) == 1)
    votes, voters = np.bincount(market, label * SIGN[side]), np.bincount(market, abs(label))
    named = (voters > 0) & ((voters + abs(votes)) / 2 >= _LEAST_AGREEING * voters)
    if np.count_nonzero(named) < 2 or not label.min() < 0 < label.max():
        return sides
    numbers = np.where(named, 0, (~named).cumsum())[market]
    numbers[sides.market == NO_MARKET] = NO_MARKET
    turned = np.where(named & (votes < 0), -1, 1)[market]
    return Sides(sides_of(SIGN[side] * turned), numbers.astype(np.int32))


def complete_sides(decisions: Decisions, known: NDArray[np.integer]) -> Sides:
    """Put each person whose `known` side is 0 opposite the majority of those linked to them."""
    links, sign = _links(decisions, len(known)), SIGN[known]
    for _ in range(_MOST_ROUNDS):
        against = -np.sign(links @ sign) * (sign == 0)
        if not against.any():
            break
        sign += against
    return Sides(sides_of(sign), np.where(sign == 0, NO_MARKET, 0).astype(np.int32))


def sides_of(sign: NDArray[np.number]) -> NDArray[np.int8]:
    return ((sign > 0) + 2 * (sign < 0)).astype(np.int8)


def _links(decisions: Decisions, people: int) -> sparse.csr_array:
    sender, receiver, liked = decisions
    answered = sparse.csr_array((np.ones_like(liked), (sender, receiver)), (people, people))
    return (answered + answered.T).astype(np.float32)


def _nearly_two_sides(links: sparse.csr_array, extra_links: float) -> NDArray[np.float32]:
    """1 or -1 for each person of a connected part; all 0 if no split fits it."""
    degree = np.diff(links.indptr)
    # Adding the mean degree keeps the eigenvector from settling on a few people of few links.
    scale = sparse.diags_array((degree + degree.mean()) ** -0.5)
    matrix, random = scale @ links @ scale, np.random.default_rng(0)
    if len(degree) <= _SMALL:
        lowest = np.linalg.eigh(matrix.toarray())[1][:, 0]
    else:
        start = random.standard_normal(len(degree))
        lowest = eigsh(matrix, 1, which="SA", v0=start, tol=1e-3)[1][:, 0]
    sign = np.where(lowest < 0, -1, 1).astype(np.float32)
    for _ in range(_MOST_ROUNDS):
        misplaced = sign * (links @ sign) > 0
        if not misplaced.any():
            break
        sign[misplaced & (random.random(len(sign)) < 0.5)] *= -1  # all at once could swap for ever
    within = (degree.sum() + float((sign * (links @ sign)).sum(dtype=float))) / 4
    return sign * sign[0] * (within <= _MOST_WITHIN * extra_links)


# Finds the people whose inferred side may be wrong.
#
# Links place people by whom they answer, so a man who likes men lands among the women. He would
# then be shown to men who seek women, and they would learn whom he seeks.


def contradicted(sides: Sides, label: Labels) -> Flags:
    """Those whose label differs from that of their side, which a majority vote decides."""
    sign, market = SIGN[sides.side], sides.market.clip(0)
    known = np.where(abs(label) == 1, label, 0) * (sign != 0)
    turn = np.sign(np.bincount(market, known * sign))[market]
    wrong = (known != 0) & (known != sign * turn)
    mixed = (np.bincount(market, known > 0) > 0) & (np.bincount(market, known < 0) > 0)
    # If a market shows only one label, it tells the sides apart only where the other side is mostly
    # unlabelled.
    others = np.bincount(market, (known == 0) & (sign != 0)) > np.bincount(market, wrong)
    return (wrong & (mixed | others)[market]) | ((label == NEITHER) & (sign != 0))


def unrelated(wrong: Flags, label: Labels) -> bool:
    """Whether so many are contradicted that the sides are something other than the labels."""
    return bool(wrong.sum() > max(2, _MOST_CONTRADICTED * np.count_nonzero(label)))


def doubtful(sides: Sides, decisions: Decisions, wrong: Flags, sure: Flags) -> Flags:
    """Those who are `wrong`, and those whose own decisions contradict their side.

    Someone whose side is `sure` may like their own side, as long as they like the other too.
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
    unplaced = ~sure & (all_in > _MOST_WITHIN_A_SIDE * (all_in + all_across))
    # Someone who likes both sides could be on either. A like for an unplaced person is no evidence.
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
    """Whether people keep to one gender in their likes far more often than chance would have it."""
    sender, receiver, liked = decisions
    sender, receiver, _ = decisions.of(liked & (sign[sender] != 0) & (sign[receiver] != 0))
    likes, first = np.bincount(sender), np.bincount(sender, sign[receiver] > 0)
    likes, first, share = likes[likes > 1], first[likes > 1], first.sum() / max(len(sender), 1)
    by_chance = share**likes + (1 - share) ** likes
    excess = np.count_nonzero((first == 0) | (first == likes)) - by_chance.sum()
    spread = np.sqrt(by_chance @ (1 - by_chance))
    return bool(excess > max((1 - by_chance).sum() / 2, 2 * spread))


def _by_side(decisions: Decisions, sign: NDArray[np.number]) -> tuple[Decisions, Decisions]:
    """The decisions within a side, and those across sides.

    A pass within a side is dropped if it answers a like, since it does not show whom its sender
    seeks.
    """
    alike = sign[decisions.sender] * sign[decisions.receiver]
    within = decisions.of(alike > 0)
    pairs = pair_codes(within.sender, within.receiver)
    return within.of(within.liked | ~np.isin(pairs, pairs[within.liked])), decisions.of(alike < 0)


def _counts(decisions: Decisions, people: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each person's likes, and all their decisions."""
    sender, _, liked = decisions
    return np.bincount(sender[liked], minlength=people), np.bincount(sender, minlength=people)


def note_left_out(out: NDArray[np.bool_]) -> None:
    """Say how many were left out, but not who: a name would tell whom that person seeks."""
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
