"""Writes commented TOML. Whatever came from the export stays inside a string or a comment."""

import json
import re
import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

_WIDTH = 100


class Section(NamedTuple):
    comment: str
    settings: Mapping[str, Any]  # those that are None or empty are not written
    heading: str = ""
    active: bool = True
    more: tuple["Section", ...] = ()  # tables that go with it, whose comments are not written

    def text(self) -> str:
        lines = []
        for section in (self, *self.more):
            lines += [section.heading] * bool(section.heading)
            for name, value in section.settings.items():
                lines += _setting(_key(name), value) if value not in (None, []) else []
        prefix = "" if self.active else "# "
        return "\n".join([*comment_lines(self.comment), *(prefix + line for line in lines)])


def rule_section(comment: str, kind: str, attribute: Any, **settings: Any) -> Section:
    return Section(comment, {"kind": kind, "attribute": attribute, **settings}, "[[rule]]")


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def comment_lines(comment: str) -> list[str]:
    paragraphs = map(printable, comment.split("\n"))
    wrapped = (
        textwrap.wrap(p, _WIDTH - 2, subsequent_indent="    " * p.startswith(" "))
        for p in paragraphs
    )
    return [f"# {line}" for lines in wrapped for line in lines]


def _setting(name: str, value: Any) -> list[str]:
    if not isinstance(value, list):
        return [f"{name} = {_value(value)}"]
    line = f"{name} = [{', '.join(map(_value, value))}]"
    if len(line) <= _WIDTH:
        return [line]
    return [f"{name} = [", *(f"    {_value(item)}," for item in value), "]"]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_key(k)} = {_value(v)}' for k, v in value.items())} }}"
    text = json.dumps(value, ensure_ascii=False)  # JSON's escapes are TOML's too
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)
