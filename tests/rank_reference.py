"""Distances between rank lists, pair by pair and in exact fractions."""

from fractions import Fraction
from itertools import combinations


def places_of(groups):
    return {item: place for place, group in enumerate(groups) for item in group}


def kendall(a, b, items):
    """Lists of tied groups. A tie against an order costs half."""

    def signs(groups):
        place = places_of(groups)
        at = [place.get(item, len(groups)) for item in range(items)]
        return [(x > y) - (x < y) for x, y in combinations(at, 2)]

    halves = sum(abs(x - y) for x, y in zip(signs(a), signs(b), strict=True))
    return Fraction(halves, items * (items - 1))


def jaccard(a, b, items):
    a, b = set(places_of(a)), set(places_of(b))
    return Fraction(len(a ^ b), len(a | b) or 1)


def random_list(rng, items, tied):
    order = rng.permutation(items).tolist()
    if not tied:
        return [[item] for item in order]
    groups = [[]]
    for item in order[: rng.integers(1, items + 1)]:
        if groups[-1] and rng.random() < 0.7:
            groups.append([])
        groups[-1].append(item)
    return groups
