"""The engine's messages name options and lines of config. This names the page's controls."""

import re

_CONTROLS = {
    r"[Gg]ive --cells ranks or --cells scores": "Say which under Settings",
    r"[Gg]ive --zero unranked or --zero first": "Say which under Settings",
    r"give --cells \w+": "say so under Settings",
    r"give --numbering \w+": "say so under Settings",
    r"give --ignore (?:'.*?'|\".*?\")(?=[.,]|$)": "leave the column unused under Columns",
    r"The solver [\w-]+": "That aim",
    r"Use auto, [\w, -]+": "Choose another under Settings",
    r"with --id\b": "under Columns",
    r"with --people\b": "in the list of projects",
    r"--people\b": "the list of projects",
}
_OF_A_CONFIG = re.compile(r"\[\[\w+\]\]|(?:rule's|under|Lower|Set|Remove) `\w+|(?<!\S)--[a-z]")
_INSTEAD = (
    "This page has no config to edit. Change the column's use under Columns, or mend the file and "
    "bring it in under Files."
)


def for_the_page(message: str) -> str:
    for option, control in _CONTROLS.items():
        message = re.sub(option, control, message)
    return f"{message}\n{_INSTEAD}" if _OF_A_CONFIG.search(message) else message
