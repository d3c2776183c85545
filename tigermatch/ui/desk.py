"""A programme that is open: what has been read of it, and the run that is under way."""

import json
import logging
import shutil
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, TypeVar

from tigermatch.errors import InputError, listed
from tigermatch.report.mail_status import FOR_EVERYONE
from tigermatch.runtime.folder import SUMMARY
from tigermatch.ui.arrangement import Arrangement, Unit
from tigermatch.ui.job import LOG, Job, Standby
from tigermatch.ui.programme import Programme, State, programme_folders
from tigermatch.ui.projects import ProjectsSetup
from tigermatch.ui.questionnaire import QuestionnaireSetup
from tigermatch.ui.setup import CONFIG, Account, Setup, relative, write_private
from tigermatch.ui.wording import for_the_page

T = TypeVar("T")
_KEPT = 12  # things that were read or worked out
_BY_HAND, _DRAFT = "by-hand.csv", "draft"
_NOTE, COMPILING = "note: ", "Compiling the kernels"


class Desk:
    def __init__(self, programme: Programme, standby: Standby) -> None:
        self.programme, self._standby = programme, standby
        self.job: Job | None = None
        self.page_after_job = ""
        self._kept = OrderedDict[Any, tuple[Any, list[str]]]()

    @property
    def state(self) -> State:
        return self.programme.state

    def kept(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._kept:
            with _notes_taken() as notes:
                made = make()
            self._kept[key] = made, notes
            if len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        self._kept.move_to_end(key)
        return self._kept[key][0]

    def forget_what_was_read(self) -> None:
        self._kept.clear()

    def plain(self, message: object) -> str:
        """For someone who has only the page, and knows their files by their names."""
        return for_the_page(self.programme.without_paths(str(message)))

    # The input

    def setup(self, state: State | None = None) -> Setup:
        """For the present state, or for another."""
        kind = ProjectsSetup if self.programme.saved.purpose == "projects" else QuestionnaireSetup
        return kind(self.programme, state or self.state)

    def account(self, state: State | None = None) -> Account:
        """It ignores the locks, which change no score and no rule."""
        return self._read(self._among_present((state or self.state).but(locked=())))

    def notes(self) -> list[str]:
        """What the engine remarked on as it read the input."""
        account = self.account()
        return next(notes for made, notes in self._kept.values() if made is account)

    def _read(self, state: State) -> Account:
        def read() -> Account:
            if undecided := (setup := self.setup(state)).undecided():
                names = listed([card.name for card in undecided])
                raise InputError(f"Some columns are still undecided: {names}. See Columns.")
            if stranded := setup.uses_without_column():
                raise InputError(
                    f"The export lacks a column for the use of {listed(stranded[0].columns)}. "
                    "Remove that use under Columns, or bring in an export that has the column."
                )
            with tempfile.TemporaryDirectory(prefix=".", dir=self.programme.folder) as folder:
                return setup.read(setup.write(Path(folder)))

        return self.kept(state.model_dump_json(exclude={"run", "basis", "sent", "accepted"}), read)

    def _among_present(self, state: State) -> State:
        """Less the decisions about people whom the latest export lacks."""
        if not (state.withdrawn or state.locked or state.forbidden):
            return state
        names = self._read(state.but(withdrawn=(), locked=(), forbidden=())).names

        def whole(sets: Sequence[tuple[str, ...]]) -> tuple[Any, ...]:
            return tuple(ids for ids in sets if min(map(names.find, ids)) >= 0)

        withdrawn = tuple(one for one in state.withdrawn if names.find(one) >= 0)
        return state.but(
            withdrawn=withdrawn, locked=whole(state.locked), forbidden=whole(state.forbidden)
        )

    # The result

    def arrangement(self, run: int | None = None) -> Arrangement:
        if (run := run or self.state.run) is None:
            raise InputError("Nobody is matched yet in this round.")
        account, results = self.account(), self.programme.results(run)
        return self.kept((account, run), lambda: Arrangement(account, results))

    def is_out_of_date(self) -> bool:
        """Whether the answers or the settings have changed since the result was made."""
        return self.state.basis != self.setup().basis or not self.arrangement().is_whole

    def summary(self, run: int) -> dict[str, Any]:
        return json.loads((self.programme.results(run) / SUMMARY).read_bytes())

    def notes_of(self, run: int) -> list[str]:
        log = self.programme.run_folder(run) / LOG
        lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
        notes = (line.removeprefix(_NOTE) for line in lines if line.startswith(_NOTE))
        # The second is of a draft's mails, which nobody sees.
        return [n for n in dict.fromkeys(notes) if not n.startswith((COMPILING, FOR_EVERYONE))]

    def can_repair(self, run: int | None, state: State) -> bool:
        """A run of pairs is no start for groups, nor the other way round."""
        setup = self.setup(state)
        return run is not None and setup.has_ids and self.summary(run)["command"] == setup.command

    def less_result_by_rows(self, state: State) -> State:
        """For a state with other exports or ids, in which a row's number may mean someone else."""
        return state if self.setup().has_ids else state.but(run=None, sent=None, basis="")

    # Runs

    def start(
        self,
        label: str,
        state: State,
        repair: bool = False,
        by_hand: Sequence[Unit] | None = None,
        accept: bool = False,
    ) -> None:
        """Match anew, `repair` the result, or audit one made `by_hand`. Then record the state.

        Once mails have gone out, those of the new result are for the people whom it concerns.
        """
        self.account(state)  # so that bad input is refused at once
        setup, programme = self.setup(self._among_present(state)), self.programme

        def repairing(run: int | None) -> list[str]:
            if run is None or not self.can_repair(run, state):
                return []
            return ["--repair", relative(programme.results(run), folder)]

        def succeeded() -> None:
            shutil.rmtree(folder / _DRAFT, ignore_errors=True)
            programme.record(label, state.but(run=int(folder.name), basis=basis))

        with programme.numbered_folder("runs") as folder:
            setup.write(folder)
            basis, command = self.setup(state).basis, [setup.command, *setup.arguments(folder)]
            command += ["--config", CONFIG]
            since_sent, solving = repairing(state.sent), repairing(state.run if repair else None)
            if by_hand is not None:
                write_private(self.arrangement().table(by_hand), folder / _BY_HAND)
                steps = [["--audit", _BY_HAND, *since_sent, *["--accept-broken"] * accept]]
            elif solving == since_sent:
                steps = [solving]
            else:
                steps = [[*solving, "--out", _DRAFT], ["--audit", _DRAFT, *since_sent]]
            steps[-1] += ["--out", programme.results(0).name]
            commands = [[*command, *step] for step in steps]
            self.job = Job(self._standby, folder, commands, succeeded)

    @property
    def is_busy(self) -> bool:
        return self.job is not None and not self.job.wait(0)


class Desks:
    """The programmes in one folder. One request at a time works on them."""

    def __init__(self, root: Path) -> None:
        self.root, self.lock, self.standby = root, threading.Lock(), Standby()
        self._open: dict[str, Desk] = {}

    def get(self, name: str) -> Desk | None:
        if name not in self._open and (folder := programme_folders(self.root).get(name)):
            self._open[name] = Desk(Programme.open(folder), self.standby)
        return self._open.get(name)

    def delete(self, name: str) -> None:
        shutil.rmtree(self._open.pop(name).programme.folder)

    def stop(self) -> None:
        self.standby.stop()
        for desk in list(self._open.values()):
            if desk.job:
                desk.job.stop()


@contextmanager
def _notes_taken() -> Iterator[list[str]]:
    logger, taker, notes = logging.getLogger("tigermatch"), BufferingHandler(10**6), list[str]()
    logger.addHandler(taker)
    try:
        yield notes
    finally:
        logger.removeHandler(taker)
        said = dict.fromkeys(record.getMessage() for record in taker.buffer)
        notes += [note for note in said if not note.startswith(COMPILING)]
