"""Synthetic cohorts in the format of the paper's export, made part by part from a seed."""

import json
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.questions import ANY_ANSWER, IMPORTANCES
from tigermatch.settings import Settings
from tigermatch.synth.questionnaire import questionnaire

PART = 100_000  # people in a part; each part has a random stream of its own
_GENDERS = ("woman", "man", "nonbinary")
# (gender, seeking as bits of _GENDERS, share)
_ORIENTATIONS = np.array(
    [
        (0, 0b010, 0.41),
        (1, 0b001, 0.41),
        (0, 0b001, 0.03),
        (1, 0b010, 0.04),
        (0, 0b111, 0.05),
        (1, 0b111, 0.03),
        (2, 0b111, 0.03),
    ]
)
_PARTNER_ORIENTATION = np.array([1, 0, 2, 3, 5, 6, 4])
_IMPORTANCE_SHARES = (0.10, 0.25, 0.42, 0.21, 0.02)
_TOLERANCES, _TOLERANCE_SHARES = np.array([0, 1, 2, ANY_ANSWER]), (0.12, 0.50, 0.28, 0.10)
_TRAIT_SHARE = 0.6  # of the variance of an answer, in a typical cohort
_COUPLE_CORRELATION = 0.7

CONFIG = """\
format = 1
id = "participantId"
questions = "questions.json"

[[rule]]
kind = "seeks"
attribute = "gender"
wants = "seeking"
"""


class Recipe(Settings):
    """What to make. The shapes other than `typical` are hard for the sweep:

    `independent` has no traits behind the answers, in `alike` everyone gives the same answers,
    and in `popular` everyone accepts the same answers, so that all want the same few people.
    """

    people: int = Field(ge=1, lt=2**31)
    seed: int = Field(0, ge=0)
    shape: Literal["typical", "independent", "alike", "popular"] = "typical"
    blanks: float = Field(0.04, ge=0, le=1)  # the share of answers left out
    couples: float = Field(0.2, ge=0, le=1)  # the share of people in a planted couple

    @property
    def parts(self) -> int:
        return -(-self.people // PART)

    def part(self, number: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows of one part of the export, and its couples."""
        first = number * PART
        draws = _Draws(self, number, min(PART, self.people - first))
        numbers = first + draws.rng.permutation(draws.size)
        ids = pd.Index(np.char.mod(f"p%0{len(str(self.people))}d", numbers + 1), dtype=str)
        columns: dict[str, Any] = {"participantId": ids, **draws.orientations()}
        for question in questionnaire():
            columns |= {f"{k}_{question['id']}": v for k, v in draws.triad(question).items()}
        n = draws.couples
        couples = {"couple_id": first + np.arange(n), "partner_a_id": ids[:n]}
        couples["partner_b_id"] = ids[n : 2 * n]
        return pd.DataFrame(columns).take(numbers.argsort()), pd.DataFrame(couples)


class _Draws:
    """The random choices of one part. Person k and person k + `couples` are a couple."""

    def __init__(self, recipe: Recipe, part: int, size: int) -> None:
        self.shape, self.size = recipe.shape, size
        self.couples = int(size * recipe.couples / 2)
        self.design = np.random.default_rng([recipe.seed, 0])  # the same for every part
        self.rng = np.random.default_rng([recipe.seed, 1, part])
        self.blanks = recipe.blanks if recipe.shape in ("typical", "independent") else 0
        self.domains = list(dict.fromkeys(question["domain"] for question in questionnaire()))[:-1]
        self.traits = self._normal(len(self.domains))
        self.carelessness = self.rng.exponential(size=size)

    def _normal(self, width: int) -> NDArray[np.float64]:
        """Standard normal values for everyone, correlated within each couple."""
        values, n = self.rng.standard_normal((self.size, width)), self.couples
        own = np.sqrt(1 - _COUPLE_CORRELATION**2)
        values[n : 2 * n] = _COUPLE_CORRELATION * values[:n] + own * values[n : 2 * n]
        return values

    def _preference(self, draw: Callable[[np.random.Generator, int], NDArray[Any]]) -> NDArray[Any]:
        """One draw for each person, or one for all in the shapes where all want the same."""
        if self.shape in ("alike", "popular"):
            return draw(self.design, 1).repeat(self.size, axis=0)
        return draw(self.rng, self.size)

    def _latent(self, domain: str, width: int) -> NDArray[np.float64]:
        """Standard normal values behind the answers: one for a scale, or one for each option."""
        if self.shape == "alike":
            return self._preference(lambda rng, n: rng.standard_normal((n, width)))
        loadings = 0.25 * self.design.standard_normal((len(self.domains), width))
        loadings[self.domains.index(domain)] += self.design.choice([-1, 1], width)
        share = 0 if self.shape == "independent" else _TRAIT_SHARE
        common = self.traits @ (loadings / np.linalg.norm(loadings, axis=0))
        return np.sqrt(share) * common + np.sqrt(1 - share) * self._normal(width)

    def orientations(self) -> dict[str, Any]:
        kinds, n = (
            self.rng.choice(len(_ORIENTATIONS), self.size, p=_ORIENTATIONS[:, 2]),
            self.couples,
        )
        kinds[n : 2 * n] = _PARTNER_ORIENTATION[kinds[:n]]
        gender, seeking = _ORIENTATIONS[kinds, :2].astype(int).T
        return {
            "gender": _cells(gender, lambda k: _GENDERS[k]),
            "seeking": _cells(
                seeking, lambda bits: ";".join(_GENDERS[k - 1] for k in _options_in(bits))
            ),
        }

    def triad(self, question: dict[str, Any]) -> dict[str, Any]:
        """A question's columns: own answer (SELF), acceptable answers (ACC), importance (IMP)."""
        kind, domain, size = question["responseType"], question["domain"], len(question["options"])
        if domain not in self.domains:
            places = self._preference(lambda rng, n: rng.random((n, size)).argsort()[:, :3])
            return {
                "SELF": _cells(
                    (1 << places).sum(axis=1), lambda bits: json.dumps(_options_in(bits))
                )
            }
        if size:
            own, accepted = self._choice(self._latent(domain, size), kind == "MC_MULTI")
        else:
            own, accepted = self._scale(self._latent(domain, 1)[:, 0], int(kind[-1]))
        blank = self.rng.random(self.size) < self.blanks * self.carelessness
        levels = self._preference(
            lambda rng, n: rng.choice(len(IMPORTANCES), n, p=_IMPORTANCE_SHARES)
        )
        if self.shape == "popular":
            levels = levels.clip(1, 3)
        triad = {"SELF": own, "ACC": accepted, "IMP": _cells(levels, lambda k: str(IMPORTANCES[k]))}
        for cells in triad.values():
            cells[blank] = None
        return triad

    def _scale(self, latent: NDArray[np.float64], steps: int) -> tuple[Any, Any]:
        cuts = np.linspace(-1.25, 1.25, steps - 1) + self.design.normal(0, 0.3)
        own = _cells(np.searchsorted(cuts, latent) + 1, str)
        if self.shape == "popular":
            upper = json.dumps({"mode": "values", "vals": list(range(steps // 2, steps + 1))})
            return own, _cells(np.zeros(self.size, int), lambda _: upper)
        tolerances = self._preference(
            lambda rng, n: rng.choice(_TOLERANCES, n, p=_TOLERANCE_SHARES)
        )
        return own, _cells(tolerances, lambda steps: json.dumps({"tol": steps}))

    def _choice(self, latent: NDArray[np.float64], several: bool) -> tuple[Any, Any]:
        size = latent.shape[1]
        latent = latent + self.design.normal(0, 0.4, size)
        bits, favourite = 1 << np.arange(size), latent.argmax(axis=1)
        chosen = (1 << favourite) | ((latent > 0.5) @ bits if several else 0)
        accepted = self._preference(lambda rng, n: (rng.random((n, size)) < 0.35) @ bits)
        accepted |= 1 if self.shape == "popular" else chosen
        own = _cells(
            chosen, lambda bits: json.dumps(_options_in(bits) if several else _options_in(bits)[0])
        )
        return own, _cells(accepted, lambda bits: json.dumps({"acc": _options_in(bits)}))


def _options_in(bits: int) -> list[int]:
    return [k + 1 for k in range(bits.bit_length()) if bits >> k & 1]


def _cells(values: NDArray[np.integer], text: Callable[[int], str]) -> Any:
    codes, distinct = pd.factorize(values)
    return pd.Categorical.from_codes(codes, pd.Index([text(int(value)) for value in distinct]))
