"""Erases a person from a programme: `forget` on its results, and then the page's own files."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tigermatch.data.people import side_id
from tigermatch.errors import InputError, writing_to
from tigermatch.report.forgetting.steps import forget_person
from tigermatch.ui.decisions import members_of, with_ids
from tigermatch.ui.desk import Desk
from tigermatch.ui.programme import State, Step
from tigermatch.ui.setup import Account

_NOT_REACHED = (
    "They are withdrawn, and erased from every result. They are still in the present export: "
    "delete their answers in your form tool, and bring in a new one under Files. Mails that were "
    "sent and files that you downloaded are beyond reach too."
)


def erase(desk: Desk, person: int) -> str:
    """Returns what could not be reached, in words."""
    account, state = with_ids(desk), desk.state
    roles = account.roles_of(person)
    ids = [own for role in roles for own in account.ids_of(role)]

    def is_of_others(people: Iterable[str]) -> bool:
        return set(roles).isdisjoint(members_of(account, people))

    state = state.but(
        erased=tuple(dict.fromkeys([*state.erased, *ids])),
        withdrawn=(*(own for own in state.withdrawn if is_of_others([own])), *ids),
        locked=tuple(filter(is_of_others, state.locked)),
        forbidden=tuple(filter(is_of_others, state.forbidden)),
        accepted=tuple(one for one in state.accepted if is_of_others(one.people)),
    )
    _purge(desk, state, [*ids, *_addresses_in(ids, account)], "Erase someone")
    return _NOT_REACHED


def _addresses_in(ids: list[str], account: Account) -> list[str]:
    """In a round in which they were on one side only, their id was an address with no side."""
    sides = account.names.sides.names if account.names.sides else ()
    return [own.removeprefix(side_id(side, "")) for own in ids for side in sides if "@" in own]


def finish_erasing(desk: Desk) -> None:
    """Once an export lacks someone who was erased, drop the last traces of them."""
    state, gone = desk.state, []
    with suppress(InputError):  # an export that cannot be read yet is looked at again later
        gone = [own for own in state.erased if desk.account().names.find(own) < 0]
    if gone:
        lists = {
            name: tuple(own for own in getattr(state, name) if own not in gone)
            for name in ("erased", "withdrawn")
        }
        _purge(desk, state.but(**lists), gone, desk.programme.saved.steps[-1].label)


def _purge(desk: Desk, state: State, ids: Iterable[str], label: str) -> None:
    """Keep only the present exports and the results in use, and erase the people from those."""
    programme = desk.programme
    results = [programme.results(run) for run in {*state.history, state.run, state.sent} if run]
    for own in dict.fromkeys(ids) if results else ():
        forget_person(own, results, key=programme.key if programme.key.exists() else None)
    programme.save([Step(label=label, state=state)])
    desk.forget_what_was_read()
    kept = {*results, *(programme.folder / export for export in state.exports)}
    with writing_to(programme.folder):
        for kind in ("exports", "runs"):
            _delete_within(programme.folder / kind, kept)


def _delete_within(folder: Path, kept: set[Path]) -> None:
    for path in set(folder.glob("*")) - kept:
        if any(path in one.parents for one in kept):
            _delete_within(path, kept)
        elif path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
