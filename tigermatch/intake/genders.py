"""The words for genders: forms ask "I am a Woman" and "I seek Women"."""

import re

EVERYONE = {
    *("everyone", "everybody", "anyone", "anybody", "any", "all", "no preference"),
    *("any gender", "all genders", "all of the above", "doesn't matter", "i don't mind"),
}
_WORDS = {
    "man": r"m|m[ae]n|males?|guys?|boys?",
    "woman": r"f|w|wom[ae]n|females?|girls?",
    "nonbinary": r"non[- ]?binary( (people|persons?|folks?))?|nb|enby|third gender",
}


def genders(item: str) -> set[str]:
    """The genders that a folded option names, if it names nothing else."""
    if item in ("both", "either"):
        return {"man", "woman"}
    words = re.split(r" and | or | ?[/&] ?", re.sub(r"^(an?|both|only) | only$", "", item))
    found = [next((g for g, w in _WORDS.items() if re.fullmatch(w, word)), "") for word in words]
    return set(found) if all(found) else set()
