"""The cache of compiled kernels, tried on a small package in fresh processes."""

import os
import subprocess
import sys

import numba
import pytest

from tigermatch.kernels import jit

pytestmark = pytest.mark.slow

FILES = {
    "limits.py": "STEP = 1\n",
    "helpers.py": """
from tigermatch.kernels.jit import inline
from .limits import STEP

@inline
def bump(x):
    return x + STEP
""",
    "loops.py": """
from tigermatch.kernels.formulas import _score
from tigermatch.kernels.jit import kernel
from . import helpers

@kernel
def run(formula, x):
    return _score(formula, helpers.bump(x), 0, 0)
""",
    "model.py": """
from typing import NamedTuple

class Formula(NamedTuple):
    factor: int

    def score(self, total, largest, overlap):
        return total * self.factor
""",
}
MAIN = """
from toy import loops, model
print(loops.run(model.Formula(10), 1), sum(loops.run.stats.cache_hits.values()))
"""
# Another kind of processor compiles and saves the kernel while this one is half way through that.
OVERTAKEN = f"""
import os, subprocess, sys

def overtaken(*paths, replace=os.replace):
    other = os.environ | dict(NUMBA_CPU_NAME="generic")
    subprocess.run([sys.executable, "-c", {MAIN!r}], env=other, capture_output=True, check=True)
    replace(*paths)

os.replace = overtaken
"""


@pytest.fixture
def toy(tmp_path):
    (folder := tmp_path / "toy").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def run(toy, before="", **environment):
    """The kernel's result, and whether it came from the cache."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | environment
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-c", before + MAIN]
    done = subprocess.run(command, cwd=toy.parent, env=environment, capture_output=True, check=True)
    return tuple(map(int, done.stdout.split()))


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_it_follows_the_code_in_every_module_and_not_its_layout(toy):
    assert run(toy) == (20, False)
    edit(toy / "helpers.py", "@inline", "# A remark.\n\n@inline")
    assert run(toy) == (20, True)
    edit(toy / "helpers.py", "x + STEP", "x + 2 * STEP")
    assert run(toy) == (30, False)
    edit(toy / "limits.py", "1", "2")
    assert run(toy) == (50, False)
    edit(toy / "model.py", "total *", "total +")
    assert run(toy) == (15, False)
    assert len(list(toy.rglob("*.nbc"))) == 1


def test_an_edit_while_a_process_runs_leaves_no_stale_kernel(toy):
    late = "import pathlib, toy.model; p = pathlib.Path('toy/model.py'); "
    late += "p.write_text(p.read_text().replace('total *', 'total +'))"
    assert run(toy, late) == (20, False)
    assert run(toy) == (12, False)


def test_two_kinds_of_processor_that_save_at_once_share_no_file(toy):
    other = {"NUMBA_CPU_NAME": "generic"}
    assert run(toy, OVERTAKEN) == (20, False)
    assert run(toy) == run(toy, **other) == (20, True)
    assert len(list(toy.rglob("*.nb[ci]"))) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on the size of files")
def test_a_full_disk_or_a_damaged_file_only_costs_a_compilation(toy):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(toy, full) == (20, False)
    assert not list((toy / "__pycache__").iterdir())
    assert run(toy) == (20, False)
    (path,) = toy.rglob("*.nbc")
    path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    assert run(toy) == (20, False)


def test_a_helper_is_compiled_once_for_all_constants_and_only_for_compiled_code():
    @jit.inline
    def scaled(x, by):
        return x * by

    @numba.njit
    def total(x):
        return scaled(x, 2) + scaled(x, by=3) + scaled(x, x)

    assert total(5) == 50
    assert len(scaled.signatures) == 1
    with pytest.raises(TypeError, match="Only compiled code"):
        scaled(5, 2)


def test_a_users_function_without_a_module_still_compiles(monkeypatch):
    monkeypatch.setattr(jit.NOTICE, "due", True)
    exec("def double(x): return 2 * x", names := {})
    assert numba.njit(names["double"])(4) == 8
