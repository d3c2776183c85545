"""A questionnaire: from the paper's questions.json, or from `[[question]]` tables."""

import re
from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tigermatch.errors import listed, quoted
from tigermatch.settings import Settings
from tigermatch.text.cells import fold, whole_number
from tigermatch.text.numbers import gives_no_answer
from tigermatch.text.words import is_word

MOST_OPTIONS = 1000
IMPORTANCES = (0, 1, 10, 50, 250)
DEFAULT_LEVEL, MANDATORY_LEVEL = 2, 4
_IMPORTANCE_WORDS = ("irrelevant", "little", "somewhat", "very", "veto")  # in words/triads.toml
_FOR_SCALES = {"max", "steps", "rank_of", "tolerance", "accept"}
_LIST_MARK = re.compile(r"[;,|\n[{]")
ANY_ANSWER = 999


def importance_level(cell: str) -> int:
    """The place of an importance in IMPORTANCES, from its number or its word."""
    if (number := whole_number(cell)) in IMPORTANCES:
        return IMPORTANCES.index(number)
    for level, word in enumerate(_IMPORTANCE_WORDS):
        if is_word(f"importance_{word}", cell):
            return level
    raise ValueError(
        "is not an importance. Use 0, 1, 10, 50 or 250, "
        "or Irrelevant, A little, Somewhat, Very or Mandatory."
    )


def domain_key(name: str) -> str:
    """The form in which the names of domains are compared."""
    key = fold(name).rstrip(".:")
    return "friendship" if key == "friendship qualities" else key


def _importance(value: Any) -> int:
    try:
        return IMPORTANCES[importance_level(str(value))]
    except ValueError as fault:
        raise ValueError(f"{quoted(value)} {fault}") from None


class Question(Settings):
    """One `[[question]]` table.

    A question has up to three columns: one's own answer, the answers accepted, and the importance.
    """

    column: str = Field(min_length=1)
    type: Literal["scale", "single", "multi", "priority"] = "scale"
    domain: str = "General"
    options: tuple[str, ...] = Field((), max_length=MOST_OPTIONS)
    min: int = 1
    max: int | None = None
    steps: int | None = Field(None, ge=2, le=100)  # numbers, cut at their quantiles
    rank_of: str | None = None  # the option whose place in a ranking is the answer
    skip: tuple[str, ...] = ()  # cells that count as blank
    write_ins: bool = False  # whether answers outside the options are passed over
    about: str | None = None  # the column that holds the partner's answer
    coverage: bool = False  # whether the partner is graded by the share of one's options they have
    mix: bool = False  # whether partners should answer differently
    tolerance: int | None = Field(None, ge=0)
    accept: Literal["near", "at most", "at least"] = "near"
    importance: Annotated[int, BeforeValidator(_importance)] = IMPORTANCES[DEFAULT_LEVEL]
    accept_column: str | None = None
    accept_numbers: Literal["steps", "answers"] | None = None
    importance_column: str | None = None

    @model_validator(mode="after")
    def _has_answers(self) -> Self:
        if self.type != "scale" and (
            extra := self.model_dump(include=_FOR_SCALES, exclude_defaults=True)
        ):
            raise ValueError(f"`{next(iter(extra))}` is for scales. Remove it.")
        if self.steps and (self.options or self.max is not None or self.about):
            raise ValueError("`steps` is for numbers, and takes no `options`, `max` or `about`.")
        if self.coverage and (self.type != "multi" or self.accept_column):
            raise ValueError('`coverage` needs `type = "multi"`, and takes no `accept_column`.')
        if self.rank_of and fold(self.rank_of) not in self.places:
            raise ValueError(f"`rank_of` is {quoted(self.rank_of)}, which is not in `options`.")
        inferred = self.type in ("single", "multi")  # from the export, where none are listed
        if not self.options and self.max is None and not self.steps and not inferred:
            also = ", the scale's `max`, or `steps` for numbers" if self.type == "scale" else ""
            raise ValueError(f"give the `options` of {quoted(self.column)}{also}.")
        if self.max is not None and not 0 < self.max - self.min < MOST_OPTIONS:
            raise ValueError(f"a scale has 2 to {MOST_OPTIONS} steps. Mend `min` or `max`.")
        if self.options and self.size != len(self.options):
            raise ValueError(f"it has {self.size} steps but {len(self.options)} options.")
        repeats = [o for o, n in Counter(map(fold, self.options)).items() if o and n > 1]
        if repeats:
            raise ValueError(f"the option {quoted(repeats[0])} is listed twice. Remove one.")
        return self

    @model_validator(mode="after")
    def _can_mix(self) -> Self:
        clashes = {
            "`accept_column`": self.accept_column,
            "`accept`": self.accept != "near",
            "`coverage`": self.coverage,
            'type = "priority"': self.type == "priority",
        }
        if self.mix and (clash := next((name for name in clashes if clashes[name]), None)):
            raise ValueError(f"`mix` does not go with {clash}. Remove one of the two.")
        return self

    @property
    def size(self) -> int:
        return self.steps or (len(self.options) if self.max is None else self.max - self.min + 1)

    @property
    def label(self) -> str:
        return f"{self.column} [{self.rank_of}]" if self.rank_of else self.column

    @property
    def title(self) -> str:
        """What the outputs call it."""
        return self.label

    @cached_property
    def skipped(self) -> frozenset[str]:
        return frozenset(map(fold, self.skip))

    @cached_property
    def places(self) -> dict[str, int]:
        """Each option's place from 0, by its folded text."""
        return {fold(option): k for k, option in enumerate(self.options) if option.strip()}

    @cached_property
    def known(self) -> tuple[str, ...]:
        """The folded texts that a cell may list."""
        return *self.places, *sorted(self.skipped)

    def counts_as_blank(self, answer: str) -> bool:
        """Whether an answer is blank, in `skip`, or "No opinion" on a scale without that option."""
        if not answer or fold(answer) in self.skipped:
            return True
        if self.type != "scale" or fold(answer) in self.places or _LIST_MARK.search(answer):
            return False
        return gives_no_answer(answer)

    def place(self, answer: str) -> int:
        """The place from 0 of an answer given by its text or its number."""
        if (place := self.places.get(fold(answer))) is not None:
            return place
        if (number := whole_number(answer)) is not None and str(number) in self.places:
            return self.places[str(number)]
        if number is not None and self.numbered and 0 <= number - self.min < self.size:
            return number - self.min
        choices = [f"{self.min} to {self.min + self.size - 1}"] * self.numbered
        choices += [f"one of {listed(self.options)}"] * bool(self.options)
        fault = "is off the scale" if self.type == "scale" else "is not among the options"
        raise ValueError(f"{fault}. Use {' or '.join(choices)}.")

    @cached_property
    def numbered(self) -> bool:
        """Whether an answer may be an option's number. Not if the options are other numbers."""
        return all(whole_number(o) in (None, k + self.min) for k, o in enumerate(self.options))

    def names(self, part: Literal["SELF", "ACC", "IMP", "IMP_LABEL"]) -> list[str]:
        """The headers under which this part of the question may stand."""
        given = {"SELF": self.column, "ACC": self.accept_column, "IMP": self.importance_column}
        return [name] if (name := given.get(part)) else []


class PaperQuestion(Question):
    """A question of questions.json. Its `column` is its id, and only its SELF column must exist."""

    accept_numbers: Literal["steps", "answers"] | None = "steps"
    text: str = ""

    @property
    def title(self) -> str:
        return f"{self.column}: {self.text}" if self.text else self.column

    def names(self, part: Literal["SELF", "ACC", "IMP", "IMP_LABEL"]) -> list[str]:
        number = re.fullmatch(r"[Qq]?(\d+)", self.column)
        ids = [self.column, *((f"Q{number[1]}", number[1]) if number else ())]
        return [f"{part}_{name}" for name in ids]
