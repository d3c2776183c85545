"""The words that tigermatch knows, in English, Spanish, German, French and Portuguese.

They stand in the TOML files of this folder. Each table there is one meaning, such as `[yes]`, with
a list of regular expressions for each language. Expressions are written in lower case and without
accents, as `bare` gives the text that they are tried on. `{yes}` within one stands for any
expression of that meaning.
"""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

from tigermatch.text.cells import fold, without_accents

LANGUAGES = ("en", "es", "de", "fr", "pt")
_PUNCTUATION = " .!?¿¡:*"


@lru_cache(maxsize=4096)
def bare(text: str) -> str:
    """Folded text, without accents or the punctuation around a sentence."""
    text = without_accents(fold(text[:1000]))
    return text.strip(_PUNCTUATION) or text


def is_word(meaning: str, text: str) -> bool:
    """Whether the whole text has this meaning."""
    return bool(pattern(meaning).fullmatch(bare(text)))


def has_word(meaning: str, text: str) -> bool:
    """Whether some whole words of the text have this meaning."""
    return bool(pattern(meaning).search(bare(text)))


def rung(meaning: str, text: str, language: str | None = None) -> int | None:
    """For a meaning whose expressions are ordered, as a scale's are: which one matches the text."""
    for entries in (_in_order(meaning, name) for name in ([language] if language else LANGUAGES)):
        for place, entry in enumerate(entries):
            if entry.fullmatch(bare(text)):
                return place
    return None


@cache
def pattern(meaning: str) -> re.Pattern[str]:
    """One expression for a meaning in every language. It neither starts nor ends within a word."""
    return _compiled("|".join(e for entries in by_language(meaning).values() for e in entries))


@cache
def _in_order(meaning: str, language: str) -> list[re.Pattern[str]]:
    return list(map(_compiled, by_language(meaning).get(language, ())))


def _compiled(expression: str) -> re.Pattern[str]:
    whole = re.sub(r"\{([a-z_]+)\}", lambda found: pattern(found[1]).pattern, expression)
    return re.compile(rf"(?<![^\W_])(?:{whole})(?![^\W_])")


def by_language(meaning: str) -> dict[str, list[str]]:
    return meanings()[meaning]


@cache
def meanings() -> dict[str, dict[str, list[str]]]:
    paths = [path for path in files(__name__).iterdir() if path.name.endswith(".toml")]
    tables = (tomllib.loads(path.read_text(encoding="utf-8")) for path in paths)
    return {meaning: entries for table in tables for meaning, entries in table.items()}
