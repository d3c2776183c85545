"""The words for genders: forms ask "I am a Woman" and "I seek Women"."""

import re

EVERYONE = {
    *("everyone", "everybody", "anyone", "anybody", "any", "all", "no preference"),
    *("any gender", "all genders", "all of the above", "doesn't matter", "i don't mind"),
}
OWN_GENDER = re.compile(r"(the |my )?(same|own)( gender| sex)?( as me| only)?")
_WORDS = {
    "man": r"m|m[ae]n|males?|guys?|boys?",
    "woman": r"f|w|wom[ae]n|females?|girls?",
    "nonbinary": r"non[- ]?binary( (people|persons?|folks?))?|nb|enby|third gender",
}


def genders(item: str) -> set[str]:
    """The genders that a folded option names, if it names nothing else."""
    if item in ("both", "either"):
        return {"man", "woman"}
    if found := re.fullmatch(r"(cis|trans)(?:gender)?[ -](\w+)", item):
        return {f"{found[1]} {name}" for name in genders(found[2])}
    words = re.split(r" and | or | ?[/&] ?", re.sub(r"^(an?|both|only) | only$", "", item))
    named = [next((g for g, w in _WORDS.items() if re.fullmatch(w, word)), "") for word in words]
    return set(named) if all(named) else set()
