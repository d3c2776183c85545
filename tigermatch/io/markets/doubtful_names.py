"""Checks the names that no table of people vouches for, since each would become a participant."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tigermatch.data.ids import Names, folded
from tigermatch.data.loads import GroupLimits
from tigermatch.data.own_lists import Listings
from tigermatch.errors import Faults, InputError, add_each, listed, quoted
from tigermatch.io.markets.participants import Participants, typed_index
from tigermatch.io.rankings.misspelt import near_misses
from tigermatch.runtime.progress import note
from tigermatch.text.words import is_word

_RARER = 10  # a name that is chosen this many times less often than one like it is a slip
# How `ana maria reyes` may be shortened or turned round.
_SHORT_FORMS = (
    (r" .*", ""),
    (r".* ", ""),
    (r"^\S+ ", ""),
    (r"^\S+ (\S+) .*", r"\1"),
    (r" .* ", " "),
    (r"^(\S+) (?:.* )?(\S)\S*$", r"\1 \2"),
    (r"^(\S)\S* (?:.* )?(\S+)$", r"\1 \2"),
    (r"^(.*) (\S+)$", r"\2 \1"),
)


def check_spellings(listings: Listings, who: Participants, source: str, faults: Faults) -> None:
    """A name that stands only on lists may be a slip for another. Refuse it if that is likely."""
    ids, people = who.names.ids, len(who.names.ids)
    first, owners = people - who.unconfirmed, listings.owners()
    _check_short_names(ids[first:], who.names, first, source)

    def nobody(person: int) -> InputError:
        chooser = quoted(ids[owners[np.argmax(listings.other == person)]])
        return InputError(
            f"{source}, the list of {chooser}: {quoted(ids[person])} does not look like a name. "
            "Remove it, or write choices in its place. If it is one, name all who can be chosen in "
            "--people."
        )

    answers = [is_word("no_name", str(name)) for name in ids[first:].tolist()]
    add_each(faults, first + np.flatnonzero(answers), nobody)
    times = np.bincount(listings.other, minlength=people)
    listless = np.flatnonzero(np.diff(listings.start)[:people] == 0)
    doubtful = []
    for pair in _alike(ids[listless]):
        slip, meant = sorted(listless[list(pair)], key=lambda k: (k < first, times[k]))
        choosers = owners[listings.other == slip]
        if slip < first or np.isin(choosers, owners[listings.other == meant]).any():
            continue  # nobody lists one name twice
        if meant < first or times[slip] == 1 < times[meant] or _RARER * times[slip] <= times[meant]:
            fault = (
                f"{source}, the list of {quoted(ids[choosers[0]])}: {quoted(ids[slip])} is an "
                f"unknown name. Did you mean {quoted(ids[meant])}? If they are two, name all who "
                "can be chosen in --people."
            )
            faults.add(InputError(fault))
        else:
            doubtful += [ids[slip], ids[meant]]
    if doubtful:
        note(f"{source}: check the spelling of {listed(doubtful)}. Each counts as another name.")


def check_mentions(
    listings: Listings,
    who: Participants,
    arguments: Mapping[str, list[Any]],
    groups: GroupLimits | None,
    source: str,
) -> None:
    """A name that stands only in `arguments` is one that nobody chose, or else a slip."""
    names, end = who.names, len(who.names.ids) - who.unconfirmed
    unchosen = np.zeros(len(names.ids), bool)
    unchosen[end - who.mentioned : end] = True
    unchosen &= np.bincount(listings.other, minlength=len(unchosen))[: len(unchosen)] == 0
    if not unchosen.any():
        return
    if groups and len(theirs := names.ids[unchosen & folded(names.ids).isin(folded(groups.names))]):
        raise InputError(
            f"{source}: {quoted(theirs[0])} is a group. Give its limit in `group_capacities`."
        )
    given = {argument: set(map(names.find, some)) for argument, some in arguments.items()}
    digits = _unpadded(names.ids).str.replace(r"\D", "", regex=True)
    rivals = np.flatnonzero(digits.isin(digits[unchosen]))
    for pair in _alike(names.ids[rivals]):
        meant, slip = sorted(rivals[list(pair)].tolist(), key=unchosen.__getitem__)
        lacking = [
            argument for argument, some in given.items() if slip in some and meant not in some
        ]
        if lacking and unchosen[slip] and not unchosen[meant]:
            raise InputError(
                f"{source}, {lacking[0]}: {quoted(names.ids[slip])} is on no list. Did you mean "
                f"{quoted(names.ids[meant])}? If they are two, name all who can be chosen in "
                "`people`."
            )
    note(f"{source}: on no list, so check the spelling: {listed(names.ids[unchosen])}.")


def _unpadded(names: pd.Index) -> pd.Index:
    """Folded, and with `P02` as `p2`."""
    return folded(names).str.replace(r"(^|\D)0+(\d)", r"\1\2", regex=True)


def _alike(names: pd.Index) -> list[tuple[int, int]]:
    return near_misses(_unpadded(names).tolist())


def _words(names: pd.Index) -> pd.Index:
    """Folded names as words with one space between them, less the domain of an address."""
    return folded(names).str.replace(r"@.*|[ .,_]+", " ", regex=True).str.strip()


def _check_short_names(chosen: pd.Index, names: Names, others: int, source: str) -> None:
    """If most choices are short for the `others`, who come first, they are no second side."""
    known = pd.Series(list(names.exact.values()), typed_index(list(names.exact)))
    whole, keys = known.index[known < others], _words(chosen)
    if not (worded := keys.str.contains(r"[^\d]{2}")).any():
        return
    words = _words(whole)
    forms = words.append([words.str.replace(old, new, regex=True) for old, new in _SHORT_FORMS])
    if not (found := keys.isin(forms) & worded).any():
        return
    meant = folded(whole)[int(np.argmax(forms == keys[first := int(found.argmax())])) % len(whole)]
    doubt = f"{source}: the choice {quoted(chosen[first])} may mean {quoted(meant)}"
    if 2 * np.count_nonzero(found) >= len(chosen):
        raise InputError(
            f"{doubt}. Write names in full or, if the choices are other people, name them in "
            "--people."
        )
    note(f"{doubt}, but is read as someone else.")
