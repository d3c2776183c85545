"""Where a call of a public function runs, and the folder in which it saves its work."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from tigermatch.errors import InputError
from tigermatch.models.own import OwnScorer
from tigermatch.rules.own import OwnRule
from tigermatch.runtime.checkpoints import Checkpoints
from tigermatch.runtime.executor import Executor, check_where, start_executor
from tigermatch.runtime.fingerprints import code_fingerprint, fingerprint
from tigermatch.runtime.folder import Scratch, as_path
from tigermatch.runtime.progress import note

Folder = str | os.PathLike[str] | None
OwnCode = Sequence[OwnScorer | OwnRule]


class Where(NamedTuple):
    threads: int | None
    workers: int | None
    scheduler: str | None
    client: Any
    folder: Folder
    progress: bool

    @contextmanager
    def executor(self, function: str, *arguments: Any, own: OwnCode = ()) -> Iterator[Executor]:
        """For a call of `function`. `own` has the user's code that its tasks will run."""
        place = self._asdict()
        del place["folder"], place["progress"]
        check_where(**place)
        if self.workers or self.scheduler or self.client is not None:
            for code in own:
                _must_pickle(code)
        if self.folder is None:
            with start_executor(**place, progress=self.progress) as executor:
                yield executor
            return
        with (
            _held(as_path(self.folder)) as scratch,
            start_executor(
                **place, progress=self.progress, shared_folder=scratch.shared_folder
            ) as executor,
        ):
            if own:
                _start_afresh(executor, scratch, own[0])
            else:
                blocks = scratch.blocks(f"{function} {_name_of(arguments)}")
                executor.checkpoint_in(blocks / code_fingerprint())
            yield executor
            if isinstance(executor.scheduler, Checkpoints):
                executor.scheduler.store.erase_used()


@contextmanager
def _held(folder: Path) -> Iterator[Scratch]:
    with ExitStack() as stack:
        try:
            stack.enter_context((scratch := Scratch(folder)).held())
        except InputError as error:
            raise InputError(str(error).replace("another --out", "another folder")) from None
        yield scratch


def _start_afresh(executor: Executor, scratch: Scratch, code: OwnScorer | OwnRule) -> None:
    """A user's code may read anything, so no fingerprint can show that its answers still hold.

    Workers still pass their results on as blocks. Those lie among the shared arrays, in a folder
    that no later call uses, since a task may outlive its call.
    """
    note(f"{code.title} is your own code, which may change, so this call cannot be resumed.")
    if executor.scheduler.shared_arrays:
        executor.checkpoint_in(scratch.shared_folder / uuid.uuid4().hex / "blocks")


def _name_of(arguments: Sequence[Any]) -> str:
    """Keeps the blocks of a script's calls apart, so that none uses and erases those of another.

    A block's own name says whether it may be used. So this need not read tables and the like.
    """

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        return str(value) if isinstance(value, os.PathLike | np.generic) else type(value).__name__

    return fingerprint(json.dumps(arguments, default=plain, skipkeys=True))


def _must_pickle(code: OwnScorer | OwnRule) -> None:
    try:
        cloudpickle.dump(code, SimpleNamespace(write=id), 5, buffer_callback=lambda _: None)
    except Exception as fault:  # an object's own `__reduce__` may raise anything
        raise InputError(
            f"{code.title} cannot be sent to workers, since it cannot be pickled "
            f"({type(fault).__name__}). Let it hold no lock, open file or connection, or run on "
            "threads."
        ) from fault
