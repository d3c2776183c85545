"""Says, once, that a wait is for the compiler."""

from multiprocessing import parent_process
from typing import Any

from numba.core import event

from tigermatch.runtime.progress import note


class _Notice(event.Listener):
    def __init__(self) -> None:
        self.due = parent_process() is None  # workers would each repeat it

    def on_start(self, compiling: Any) -> None:
        if self.due and compiling.data["dispatcher"].py_func.__module__.startswith("tigermatch"):
            self.due = False
            note("Compiling the kernels that this run needs. Later runs will find them ready.")

    def on_end(self, compiling: Any) -> None:
        pass


NOTICE = _Notice()
event.register("numba:compile", NOTICE)
