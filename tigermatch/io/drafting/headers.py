"""Reads the headers of a form. The vocabulary is in text/words/headers.toml."""

import re
from functools import lru_cache

from tigermatch.text.words import bare, has_word, is_word, pattern

_ASIDES = re.compile(r"\([^()]*\)|(?<=[^\W\d])\d$")  # "Age (years)", and Microsoft's "Name2"
_CHANGES_MEANING = (
    "hint_third_party",
    "hint_least",
    "hint_most",
)  # in brackets, as in "Age (partner)"
_FOREIGN_SCRIPT = re.compile(r"[^\W\d_a-zß-\u024f]{2}")
_SENTENCE = 4  # words


@lru_cache(maxsize=4096)
def title(header: str) -> str:
    """A header as words, also where it is written `partnerAge` or `partner_age`."""
    return bare(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", header))


def asks_for(meaning: str, header: str) -> bool:
    """Whether the whole header has this meaning, apart from "What is your" and the like."""
    text = bare(_ASIDES.sub(" ", title(header)))
    if any(
        has_word(word, aside)
        for aside in _ASIDES.findall(title(header))
        for word in _CHANGES_MEANING
    ):
        return False
    rest = text
    while (opening := pattern("asking").match(rest)) and opening.end() < len(rest):
        rest = rest[opening.end() :].strip()
    return is_word(meaning, text) or is_word(meaning, rest)


def mentions(meaning: str, header: str) -> bool:
    return has_word(meaning, title(header))


def mentions_any(header: str, *meanings: str) -> bool:
    return any(mentions(meaning, header) for meaning in meanings)


def is_label(header: str) -> bool:
    """Whether the header is a topic, such as `Only child`, and not a question or a statement."""
    return len(header.split()) < 3


def is_code(header: str) -> bool:
    """Whether the header is a code such as `Q7`, which does not say what was asked."""
    return not re.search(r"[^\W\d_]{3}", header)


def is_foreign_question(header: str) -> bool:
    """Whether it is in an unknown language, though the rest of the form may not be."""
    asks = header.endswith("?") and not is_label(header)
    known = mentions_any(header, "common_words", "question_words", "and_or")
    return bool(asks or _FOREIGN_SCRIPT.search(bare(header))) and not known


def language_is_known(headers: list[str]) -> bool | None:
    """Whether the headers that are sentences are in a language of the word files.

    None if no header is a sentence.
    """
    sentences = [
        text
        for text in map(bare, headers)
        if len(text.split()) >= _SENTENCE or _FOREIGN_SCRIPT.search(text)
    ]
    known = sum(has_word("common_words", text) for text in sentences)
    return 3 * known >= len(sentences) if sentences else None
