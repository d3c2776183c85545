"""Matchings of small markets by enumeration, and random markets to try them on."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

from hypothesis import strategies as st

import tigermatch as tm


class Instance(NamedTuple):
    lists: dict
    proposers: list
    capacities: dict

    def solve(self, **options):
        options = {"proposers": self.proposers, "capacities": self.capacities} | options
        return tm.solve(self.lists, **options)

    def ranks(self):
        return {
            (name, other): rank
            for name, choices in self.lists.items()
            for rank, tier in enumerate(choices, 1)
            for other in (tier if isinstance(tier, list) else [tier])
        }

    def acceptable(self):
        ranks = self.ranks()
        return [
            (a, b)
            for a, b in combinations(sorted(self.lists), 2)
            if {(a, b), (b, a)} <= ranks.keys()
        ]

    def matchings(self):
        found = [frozenset()]
        for pair in self.acceptable():
            for matching in found[:]:
                taken = Counter(name for couple in matching for name in couple)
                if all(taken[name] < self.capacities.get(name, 1) for name in pair):
                    found.append(matching | {pair})
        return found

    def blocking(self, matching):
        ranks = self.ranks()

        def would_take(name, other):
            has = [b if a == name else a for a, b in matching if name in (a, b)]
            return len(has) < self.capacities.get(name, 1) or any(
                ranks[name, other] < ranks.get((name, partner), 1e9) for partner in has
            )

        free = (pair for pair in self.acceptable() if pair not in matching)
        return [(a, b) for a, b in free if would_take(a, b) and would_take(b, a)]

    def stable_matchings(self):
        return [matching for matching in self.matchings() if not self.blocking(matching)]

    def merit(self, matching):
        """The most pairs, then the least sum of ranks."""
        ranks = self.ranks()
        return len(matching), -sum(ranks[a, b] + ranks[b, a] for a, b in matching)


def as_set(pairs):
    if isinstance(pairs, tm.Matching):
        pairs = zip(pairs.pairs["a"], pairs.pairs["b"], strict=True)
    return frozenset(tuple(sorted(pair)) for pair in pairs)


def random_instance(rng, people, *, two_sided, ties, most_places):
    names = [f"p{k}" for k in range(people)]
    proposers = names[: rng.randint(1, people - 1)] if two_sided else []
    kept, lists = rng.choice([0.7, 0.9, 1]), {}
    for name in names:
        others = [o for o in names if o != name and rng.random() < kept]
        others = [o for o in others if not two_sided or (o in proposers) != (name in proposers)]
        rng.shuffle(others)
        tiers = []
        for other in others:
            if ties and tiers and rng.random() < 0.35:
                tiers[-1].append(other)
            else:
                tiers.append([other])
        lists[name] = [tier if len(tier) > 1 else tier[0] for tier in tiers]
    chosen = {other for _, other in Instance(lists, [], {}).ranks()}
    if chosen and not any(map(lists.get, chosen)):  # a side with no lists would accept anyone
        return random_instance(rng, people, two_sided=two_sided, ties=ties, most_places=most_places)
    places = [0, 1, 1, 1, 1, 1, 1, *range(1, most_places + 1), most_places]
    return Instance(lists, proposers, {name: rng.choice(places) for name in names})


def instances(most_people, **kind):
    return st.builds(
        lambda rng, people: random_instance(rng, people, **kind),
        st.randoms(use_true_random=True),
        st.integers(3, most_people),
    )
