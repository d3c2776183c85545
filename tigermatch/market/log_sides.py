"""The sides of a market, from who answered whom."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from tigermatch.intake.factors import NO_MARKET, Decisions, Sides

# Sides can be drawn to suit any tree, so only the links beyond one test them. In one population
# the best split leaves over a quarter of those within a side.
_MOST_WITHIN = 0.2
_LEAST_TWO_SIDED = 0.05  # of all such links; fewer are fragments of one population
_LEAST_AGREEING = 0.9  # of the labels in a market, for them to name its sides
_SMALL = 200  # people, up to whom a dense eigensolver is the quicker
_MOST_ROUNDS = 30
SIGN = np.array([0, 1, -1], np.float32)  # by side


def infer_sides(decisions: Decisions, people: int) -> Sides:
    """Each connected part of the log is a market, with two sides if nearly all links cross them."""
    links = _links(decisions, people)
    count, market = connected_components(links, directed=False)
    # Two copies of everyone, with every link crossing over, fall apart exactly along the sides.
    doubled = sparse.block_array([[None, links], [links, None]], format="csr")
    one, other = connected_components(doubled, directed=False)[1].reshape(2, people)
    sign, degree = np.sign(other - one).astype(np.float32), np.diff(links.indptr)
    cycles = np.bincount(market, degree / 2 - 1) + 1
    members = np.split(market.argsort(kind="stable"), np.bincount(market).cumsum()[:-1])
    for part in np.unique(market[sign == 0]).tolist():
        if cycles[part] * _MOST_WITHIN >= 1:
            own = members[part]
            sign[own] = _nearly_two_sides(links[own][:, own] if count > 1 else links, cycles[part])
    if cycles[np.unique(market[sign != 0])].sum() < _LEAST_TWO_SIDED * cycles.sum():
        return Sides.one_market(np.zeros(people, np.int8))
    numbers = np.full(people, NO_MARKET, np.int32)
    numbers[degree > 0] = np.unique(market[degree > 0], return_inverse=True)[1]
    return Sides(sides_of(sign * (degree > 0)), numbers)


def joined_markets(sides: Sides, label: NDArray[np.int8]) -> Sides:
    """Make one market of those whose sides bear out people's labels of 1 or -1."""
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
    """Whoever has the `known` side 0 stands opposite most of those to whom the log links them."""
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


def _nearly_two_sides(links: sparse.csr_array, cycles: float) -> NDArray[np.float32]:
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
    return sign * sign[0] * (within <= _MOST_WITHIN * cycles)
