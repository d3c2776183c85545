"""Form exports of awkward shapes, unlike those of `tigermatch synth`, each with its config."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import tomli_w

_DOMAINS = ("Values", "Lifestyle", "Social", "Plans", "Study")
_IMPORTANCES = ("Irrelevant", "1", "10", "50", "250")
_STRICT = [
    {"kind": "seeks", "attribute": "Gender", "wants": "Seeking"},
    {"kind": "same", "attribute": "Campus"},
    {"kind": "within", "attribute": "Age", "gap": 2},
    {"kind": "overlap", "attribute": "Free on", "least": 2},
]


class Shape(NamedTuple):
    questions: int = 40
    steps: int = 5
    blanks: float = 0.03
    wide: int = 0  # multi-selects of 60 options
    strict: bool = False  # four rules, and one answer in twenty Mandatory
    importance: bool = True


SHAPES = {
    "plain": Shape(),
    "12 questions": Shape(questions=12),
    "150 questions": Shape(questions=150),
    "even weights": Shape(importance=False),
    "many blanks": Shape(blanks=0.35),
    "wide": Shape(questions=24, wide=6),
    "strict rules": Shape(strict=True),
    "heavy ties": Shape(questions=12, steps=2, blanks=0, importance=False),
}


def write_export(folder: Path, shape: Shape, people: int, ending: str, seed: int) -> Path:
    """Writes the export, tigermatch.toml and couples.csv, and gives the path of the first."""
    rng, couples = np.random.default_rng(seed), min(people // 4, 500)
    traits = rng.standard_normal((people, len(_DOMAINS)), np.float32)
    traits[1 : 2 * couples : 2] = traits[: 2 * couples : 2]
    ids = pd.Series(np.arange(people)).map("u{}".format)
    columns, questions = {"id": ids, **_attributes(rng, people, couples)}, []
    for q in range(shape.questions):
        name, trait = f"Question {q + 1}", q % len(_DOMAINS)
        leaning = 0.7 * traits[:, trait] + 0.7 * rng.standard_normal(people, np.float32)
        question = {"column": name, "domain": _DOMAINS[trait]}
        if q < shape.wide:
            options = [f"Topic {k}" for k in range(60)]
            picks = (30 + 8 * leaning[:, None] + rng.normal(0, 8, (people, 4))).astype(int) % 60
            chosen = [pd.Series(options).take(pick).reset_index(drop=True) for pick in picks.T]
            cells = chosen[0].str.cat(chosen[1:], sep="; ")
            question |= {"type": "multi", "options": options}
        else:
            cuts = np.quantile(leaning, np.arange(1, shape.steps) / shape.steps)
            cells = _cells(cuts.searchsorted(leaning), range(1, shape.steps + 1))
            question |= {"max": shape.steps}
        columns[name] = cells.mask(rng.random(people) < shape.blanks)
        if shape.importance:
            mandatory = 0.05 if shape.strict else 0.005
            shares = [0.1, 0.3, 0.4, 0.2 - mandatory, mandatory]
            columns[f"{name} matters"] = _cells(rng.choice(5, people, p=shares), _IMPORTANCES)
            question |= {"importance_column": f"{name} matters"}
        questions.append(question)
    folder.mkdir(parents=True, exist_ok=True)
    config = {"id": "id", "rule": _STRICT if shape.strict else [], "question": questions}
    (folder / "tigermatch.toml").write_text(tomli_w.dumps(config))
    pairs = pd.DataFrame(ids[: 2 * couples].to_numpy().reshape(-1, 2), columns=["a", "b"])
    pairs.to_csv(folder / "couples.csv", index=False)
    export = folder / f"export.{ending}"
    getattr(pd.DataFrame(columns), f"to_{ending}")(export, index=False)
    return export


def _cells(codes: np.ndarray, values: object) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(codes, [str(value) for value in values]))


def _attributes(rng: np.random.Generator, people: int, couples: int) -> dict[str, pd.Series]:
    woman = np.arange(people) % 2
    campus, age, free = rng.integers([[0], [18], [1]], [[6], [40], [128]], (3, people))
    for values in (campus, age, free):
        values[1 : 2 * couples : 2] = values[: 2 * couples : 2]
    days = ["; ".join(f"Day {k}" for k in range(7) if bits >> k & 1) for bits in range(128)]
    return {
        "Gender": _cells(woman, ["Man", "Woman"]),
        "Seeking": _cells(woman, ["Women", "Men"]),
        "Campus": _cells(campus, "ABCDEF"),
        "Age": _cells(age, range(40)),
        "Free on": _cells(free, days),
    }
