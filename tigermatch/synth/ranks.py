"""Synthetic rank lists: uniform, or in clusters under the Mallows model."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.data.rank_lists import MOST_ITEMS
from tigermatch.settings import Settings

_PART = 1 << 16


class RanksRecipe(Settings):
    people: int = Field(1000, ge=1, le=10**9)
    items: int = Field(10, ge=2, le=MOST_ITEMS)
    clusters: int = Field(0, ge=0, le=100_000)  # 0 for uniform lists
    # A list that is d swaps from its cluster's centre has a chance ∝ dispersion^d.
    dispersion: float = Field(0.5, ge=0, le=1)
    seed: int = Field(0, ge=0)

    @property
    def parts(self) -> int:
        return -(-self.people // _PART)

    def orders(self) -> NDArray[np.uint8]:
        """[person, place]: item numbers, best first."""
        orders = np.empty((self.people, self.items), np.uint8)
        for number in range(self.parts):
            orders[number * _PART : (number + 1) * _PART] = self._part(number)
        return orders

    def table(self, number: int) -> pd.DataFrame:
        """One part of the people, with a column for each place."""
        orders, names = self._part(number), self._names()
        ids = pd.RangeIndex(len(orders)) + (number * _PART + 1)
        places = {
            f"Choice {k}": pd.Categorical.from_codes(items.astype(np.int16), pd.Index(names))
            for k, items in enumerate(orders.T, 1)
        }
        return pd.DataFrame({"id": "p" + ids.astype(str), **places})

    def config(self) -> str:
        import tomli_w

        columns = [f"Choice {k}" for k in range(1, self.items + 1)]
        ranking = {"columns": columns, "cells": "items", "items": self._names()}
        return tomli_w.dumps({"format": 1, "id": "id", "model": "kendall", "ranking": [ranking]})

    def _names(self) -> list[str]:
        return [f"i{k}" for k in range(1, self.items + 1)]

    def _part(self, number: int) -> NDArray[np.uint8]:
        size, rng = (
            min(_PART, self.people - number * _PART),
            np.random.default_rng([self.seed, number, 1]),
        )
        if not self.clusters:
            return _uniform(rng, size, self.items)
        centres = _uniform(np.random.default_rng(self.seed), self.clusters, self.items)
        own = centres[rng.integers(self.clusters, size=size)]
        return np.take_along_axis(own, _mallows(rng, size, self.items, self.dispersion), axis=1)


def _uniform(rng: np.random.Generator, size: int, items: int) -> NDArray[np.uint8]:
    return rng.permuted(np.tile(np.arange(items, dtype=np.uint8), (size, 1)), axis=1)


def _mallows(
    rng: np.random.Generator, size: int, items: int, dispersion: float
) -> NDArray[np.intp]:
    """By repeated insertion: each item passes d earlier ones with a chance ∝ dispersion^d."""
    places = np.zeros((items, size), np.uint8)
    for item in range(1, items):
        chances = dispersion ** np.arange(item + 1.0)
        places[item] = item - rng.choice(item + 1, size, p=chances / chances.sum())
        places[:item] += places[:item] >= places[item]
    return places.T.argsort(axis=1, kind="stable")
