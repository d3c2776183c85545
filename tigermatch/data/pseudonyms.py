"""What stands in results in place of an id: a pseudonym, or the placeholder that `forget` leaves.

A pseudonym is `anon-TAG-DIGEST`. The digest is a keyed hash of the id, made by `ids.pseudonyms_of`.
The tag says which key that was, so that even a table on its own shows when the key is wrong.
"""

import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.errors import InputError, reading, writing_to
from tigermatch.runtime.progress import note

PREFIX = "anon-"
PSEUDONYM = re.compile(PREFIX + "([0-9a-f]{6})-[0-9a-f]{20}")
FORGOTTEN = "forgotten"
PLACEHOLDER = re.compile(FORGOTTEN + "-[0-9a-f]{12}")
_FORMAT = 1
_KEY_FILE = re.compile(rf"tigermatch key {_FORMAT}\s+([0-9a-f]{{64}})")


class WrongKey(InputError):
    """Pseudonyms cannot be read, since their key is not at hand."""


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Say where the pseudonyms stand, if they cannot be read."""
    try:
        yield
    except WrongKey as fault:
        raise InputError(f"{path}: {fault}") from None


@dataclass(frozen=True)
class Key:
    """The secret from which pseudonyms are made. Its file is read when it is first needed."""

    path: Path

    @cached_property
    def _secret(self) -> bytes:
        if not os.path.lexists(self.path):
            raise WrongKey(
                f"the key of the pseudonyms is missing. Put it back as {self.path}, since no other "
                "key can read them."
            )
        with reading(self.path):
            found = _KEY_FILE.fullmatch(self.path.read_text("utf-8-sig", "replace").strip())
        if not found:
            raise InputError(
                f"{self.path} is not a key of this tigermatch. Put the key back or, for a first "
                "round, name a file that does not exist yet."
            )
        return bytes.fromhex(found[1])

    @cached_property
    def tag(self) -> str:
        return self.digests([""], 3)[0]

    def digests(self, texts: Iterable[str], size: int) -> list[str]:
        """A keyed hash of each text, of `size` bytes."""
        secret = self._secret
        return [blake2b(text.encode(), digest_size=size, key=secret).hexdigest() for text in texts]

    def make_if_missing(self) -> None:
        """Of several runs that start at once, one makes the key and all use it."""
        if os.path.lexists(self.path):
            return
        text = f"tigermatch key {_FORMAT}\n{secrets.token_hex(32)}\n".encode()
        with writing_to(self.path.parent), suppress(FileExistsError):
            _write_new(self.path, text)
            note(
                f"Made the key {self.path}. Keep it safe, and apart from the results: later rounds "
                "need it to read this one."
            )


def _write_new(path: Path, content: bytes) -> None:
    """Write a file that its owner alone can read, or raise FileExistsError."""
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(content)
        draft.flush()
        try:
            os.link(draft.name, path)  # so that nobody sees the file before it is whole
        except OSError:  # some file systems have no links
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)


def check_key(tag: str, key: Key | None, mend: str) -> Key:
    """The key, if it made the pseudonyms with this tag. `mend` says how to give one."""
    if key is None:
        raise WrongKey(f"people are named by pseudonyms, and no key is given. {mend}")
    if key.tag != tag:
        raise WrongKey(
            f"the pseudonyms were made with another key than {key.path}. Give the key of that run."
        )
    return key


def tag_of(ids: pd.Index) -> str | None:
    """The tag of their key, if these ids are pseudonyms."""
    found = PSEUDONYM.fullmatch(str(ids[0])) if len(ids) else None
    return found[1] if found else None


def result_order(ids: pd.Index, *then: pd.Index) -> NDArray[np.intp] | slice:
    """The order of a result's rows. Pseudonyms are sorted, or it would tell who is who."""
    return np.lexsort([key.to_numpy(str) for key in (*then, ids)]) if tag_of(ids) else slice(None)


def new_placeholder() -> str:
    """It is random, so it tells nothing of the id that it replaces."""
    return f"{FORGOTTEN}-{secrets.token_hex(6)}"
