"""Every model as a plain loop over one pair at a time, sharing no code with the package.

A question is {"type", "size", "domain"}. A person is {"id", "priorities", "answers"}, with one
Triad a question.
"""

import itertools
import math
from dataclasses import dataclass, field
from functools import cache
from statistics import NormalDist, fmean
from typing import NamedTuple

PAPER_DOMAINS = {
    "Values": 5,
    "Communication": 3,
    "Lifestyle": 3,
    "Social": 0.5,
    "Personality": 0.5,
    "Friendship": 0.5,
}
COMPRESSED = {0: 0, 1: 1, 10: 3, 50: 6, 250: 10}


class Triad(NamedTuple):
    own: frozenset  # of options from 1; empty for a blank
    limits: int | frozenset | None  # a tolerance, accepted options, or nothing given
    importance: int | None


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


@dataclass(eq=False)
class Reference:
    questions: list
    people: list
    settings: dict = field(default_factory=dict)

    def __post_init__(self):
        self.accepters, self.idf = cache(self.accepters), cache(self.idf)

    def setting(self, path, default):
        value = self.settings
        for name in path.split("."):
            value = value.get(name, {})
        return default if value == {} else value

    def triad(self, i, q):
        return self.people[i]["answers"][q]

    def domain_weight(self, domain):
        usual = PAPER_DOMAINS.get(domain, self.setting("other_domains", 1))
        weight = self.setting(f"domains.{domain}", usual)
        if self.setting("model", "") == "kernel":
            return self.setting(f"kernel.domains.{domain}.weight", weight)
        return weight

    def domains(self):
        return [d for d in {q["domain"] for q in self.questions} if self.domain_weight(d) > 0]

    def importance(self, i, q):
        given = self.triad(i, q).importance
        return 10 if given is None else given

    def weight(self, i, q, compressed=False):
        domain, importance = self.questions[q]["domain"], self.importance(i, q)
        boosted = domain in self.people[i]["priorities"]
        boosted &= not compressed or self.setting("pam.boost", True)
        boost = self.setting("priority_boost", 1.5) if boosted else 1
        return (
            (COMPRESSED[importance] if compressed else importance)
            * self.domain_weight(domain)
            * boost
        )

    def centre_and_tolerance(self, i, q):
        own, limits, _ = self.triad(i, q)
        question = self.questions[q]
        if isinstance(limits, frozenset):
            return limits, 0
        if limits is None:
            return own, int(question["type"] == "scale" and question["size"] > 3)
        return own, limits

    def accepted(self, i, q):
        centre, tolerance = self.centre_and_tolerance(i, q)
        options = range(1, self.questions[q]["size"] + 1)
        return {o for o in options if any(abs(o - c) <= tolerance for c in centre)}

    def shared(self, i, j, domain=None):
        return [
            q
            for q, question in enumerate(self.questions)
            if self.triad(i, q).own
            and self.triad(j, q).own
            and domain in (None, question["domain"])
        ]

    def overlap(self, i, j):
        return sum(self.weight(i, q) > 0 or self.weight(j, q) > 0 for q in self.shared(i, j))

    def has_score(self, i, j):
        scored = sum(self.domain_weight(q["domain"]) > 0 for q in self.questions)
        least = self.setting("min_overlap", min(20, math.ceil(scored / 2)))
        return i != j and self.overlap(i, j) >= least

    def vetoes(self, i, j):
        for q, question in enumerate(self.questions):
            if self.triad(i, q).own and self.importance(i, q) == 250:
                accepted, theirs = self.accepted(i, q), self.triad(j, q).own
                if not (accepted & theirs if theirs else len(accepted) == question["size"]):
                    return True
        return False

    def satisfaction(self, i, j):
        shared = self.shared(i, j)
        total = sum(self.weight(i, q) for q in shared)
        met = sum(self.weight(i, q) for q in shared if self.accepted(i, q) & self.triad(j, q).own)
        return met / total if total else 0

    def baseline(self, i, j):
        a, b = self.satisfaction(i, j), self.satisfaction(j, i)
        geometric = self.setting("baseline.mean", "geometric") == "geometric"
        penalty = self.setting("baseline.penalty", 100) / math.sqrt(self.overlap(i, j))
        return max(0, 100 * (math.sqrt(a * b) if geometric else (a + b) / 2) - penalty)

    def accepters(self, q, option):
        everyone = range(len(self.people))
        return {i for i in everyone if self.triad(i, q).own and option in self.accepted(i, q)}

    def option_similarity(self, q, a, b):
        one, other = self.accepters(q, a), self.accepters(q, b)
        return 1 if a == b else len(one & other) / max(1, len(one | other))

    def acceptability(self, i, j, q):
        (centre, tolerance), theirs = self.centre_and_tolerance(i, q), self.triad(j, q).own
        if self.questions[q]["type"] == "scale":
            steps = min(abs(c - o) for c in centre for o in theirs)
            return sigmoid(2 + sum([-1.5, -1, -0.7][:steps]) + sum([0.8, 0.6, 0.4][:tolerance]))
        nearest = max(self.option_similarity(q, a, b) for a in centre for b in theirs)
        return sigmoid(-1 + 3 * nearest)

    def statistics(self, i, j, domain=None, idf=False):
        """The mean, the radius and the effective number of questions."""
        items = [
            (self.weight(i, q, True) * (self.idf(q) if idf else 1), self.acceptability(i, j, q))
            for q in self.shared(i, j, domain)
        ]
        total = sum(w for w, _ in items)
        if not total:
            return 0, 0, 0
        variance = sum(w * w * p * (1 - p) for w, p in items) / total**2
        n_eff, delta = total**2 / sum(w * w for w, _ in items), self.setting("pam.delta", 0.1)
        radius = {
            "normal": NormalDist().inv_cdf(1 - delta) * math.sqrt(variance),
            "hoeffding": math.sqrt(math.log(1 / delta) / (2 * n_eff)),
            "bernstein": math.sqrt(2 * variance * math.log(2 / delta))
            + 3 * math.log(2 / delta) / n_eff,
        }[self.setting("pam.bound", "normal")]
        return sum(w * p for w, p in items) / total, radius, n_eff

    def bound(self, i, j, domain=None, idf=False, cautious=True):
        mean, radius, _ = self.statistics(i, j, domain, idf)
        return max(0, mean - radius * cautious)

    def pam(self, i, j, cautious=True):
        bounds = (self.bound(a, b, cautious=cautious) for a, b in ((i, j), (j, i)))
        return sum(math.log(p / (1 - p)) for p in (min(max(b, 1e-6), 1 - 1e-6) for b in bounds))

    def item_similarity(self, i, j, q):
        a, b, question = self.triad(i, q).own, self.triad(j, q).own, self.questions[q]
        if question["type"] == "scale":
            return 1 - abs(min(a) - min(b)) / (question["size"] - 1)
        return len(a & b) / len(a | b)

    def distance(self, i, j, domain):
        shared = self.shared(i, j, domain)
        return fmean(1 - self.item_similarity(i, j, q) for q in shared) if shared else math.nan

    def mutual(self, i, j, domain, idf=False, cautious=True, directional=False):
        forward = self.bound(i, j, domain, idf, cautious)
        return (
            forward if directional else math.sqrt(forward * self.bound(j, i, domain, idf, cautious))
        )

    def kernel(self, i, j, **how):
        total = 0
        for domain in self.domains():
            if math.isnan(distance := self.distance(i, j, domain)):
                continue
            mode, sigma, mu, alpha, beta = (
                self.setting(
                    f"kernel.domains.{domain}.{name}", self.setting(f"kernel.{name}", usual)
                )
                for name, usual in (
                    ("mode", "similarity"),
                    ("sigma", 0.35),
                    ("mu", 0.5),
                    ("alpha", 1),
                    ("beta", 1),
                )
            )
            alike = math.exp(-((distance / sigma) ** 2))
            unlike = math.exp(-0.5 * ((distance - mu) / sigma) ** 2)
            kernels = {
                "similarity": alike,
                "complementarity": unlike,
                "mixed": (alike + unlike) / 2,
            }
            mutual = self.mutual(i, j, domain, **how)
            total += self.domain_weight(domain) * mutual**alpha * kernels.get(mode, 1) ** beta
        return total

    def idf(self, q):
        answered = [i for i in range(len(self.people)) if self.triad(i, q).own]
        similarities = [
            self.item_similarity(i, j, q) for i, j in itertools.permutations(answered, 2)
        ]
        return math.log((len(similarities) + 20) / (sum(similarities) + 20 * 0.5))

    def merged(self, i, j, **how):
        domains = self.domains()
        whole = sum(map(self.domain_weight, domains))
        parts = [self.domain_weight(d) / whole * self.mutual(i, j, d, True, **how) for d in domains]
        cap = max(0.35, 1 / len(domains)) * sum(parts)
        return sum(parts) - max(parts) + min(max(parts), cap)

    def matrix(self, score):
        everyone = range(len(self.people))
        return [
            [score(i, j) if self.has_score(i, j) else math.nan for j in everyone] for i in everyone
        ]


def tiers(scores, radii, tau):
    """The tier from 1 of each entry of a list that is sorted best first."""
    numbers, first = [], 0
    for k, (score, radius) in enumerate(zip(scores, radii, strict=True)):
        fresh = not numbers or scores[first] - score > tau * (radii[first] + radius)
        first = k if fresh else first
        numbers.append((numbers[-1] if numbers else 0) + fresh)
    return numbers
