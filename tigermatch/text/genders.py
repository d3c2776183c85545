"""Reads genders, so that "Woman" as one's own and "Women" as the one sought are the same."""

import re
from functools import lru_cache

from tigermatch.text.words import bare, is_word, pattern

_GENDERS = ("man", "woman", "nonbinary")


@lru_cache(maxsize=4096)
def genders(item: str) -> frozenset[str]:
    """The genders that an option names, if it names nothing else."""
    text = bare(item)
    if is_word("women_and_men", text):
        return frozenset({"man", "woman"})
    if own := next((gender for gender in _GENDERS if is_word(gender, text)), None):
        return frozenset({own})
    qualifier = r"(?P<kind>cis|trans)(?:gender|genero|genre)?"
    for form in (rf"{qualifier}[ -]?(?P<word>\w+)", rf"(?P<word>\w+) {qualifier}"):
        if found := re.fullmatch(form, text):
            return frozenset(f"{found['kind']} {name}" for name in genders(found["word"]))
    filler, joint = pattern("gender_filler").pattern, pattern("and_or").pattern
    words = re.split(rf" {joint} | ?[/&] ?", re.sub(rf"^({filler} )+| {filler}$", "", text))
    named = [next((gender for gender in _GENDERS if is_word(gender, word)), "") for word in words]
    return frozenset(named if all(named) else ())
