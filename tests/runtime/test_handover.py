"""Whatever stops a run as it moves its results, the folder shows the files of one run alone."""

import errno
import itertools
import json
import os
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from conftest import ROOT

from tigermatch.errors import InputError
from tigermatch.runtime.folder import RunFolder, Scratch, finished_runs, recovered

pytestmark = pytest.mark.slow

OLD = ["mail.csv", "matches.csv", "unmatched.csv", "changes.csv", "report.html", "summary.json"]
NEW = [name for name in OLD if name != "changes.csv"]
OTHERS = {"notes.txt": "mine", "check.csv": "checked"}


def publish(folder, text, names, command="match"):
    with RunFolder(folder, command, "csv").writing({"run": text}) as paths:
        for name in set(names) - {"summary.json"}:
            paths[Path(name).stem].write_text(text)


@pytest.fixture
def folder(tmp_path):
    """An old match, beside another command's results and a file of the user's."""
    publish(path := tmp_path / "run", "checked", ["check.csv"], "check")
    publish(path, "old", OLD)
    (path / "notes.txt").write_text("mine")
    return path


def shown(folder):
    """The run that each of the match's files is from."""
    texts = {path.name: path.read_text() for path in folder.glob("[!.]*")}
    assert {name: texts.pop(name) for name in OTHERS} == OTHERS
    if "summary.json" in texts:
        texts["summary.json"] = json.loads(texts["summary.json"])["run"]
    return texts


def whole(run):
    return dict.fromkeys({"old": OLD, "new": NEW}[run], run)


@contextmanager
def before_each(calls, act):
    def preceded(call):
        return lambda *args, **options: (act(*args), call(*args, **options))[1]

    with pytest.MonkeyPatch.context() as patch:
        for name in calls:
            patch.setattr(os, name, preceded(getattr(os, name)))
        yield


@contextmanager
def kills(folder):
    """Gives copies of a folder as a kill would leave it, before each change to the disk."""
    copies, copying = [], []

    def copy(*_):
        if not copying:
            copying.append(True)
            copies.append(shutil.copytree(folder, f"{folder}-{len(copies)}"))
            copying.clear()

    with before_each(("replace", "unlink", "mkdir", "rmdir"), copy):
        yield copies
    copies[:] = map(Path, copies)


def refusing(when):
    """Moves fail where `when(number, source, target)`, as Windows has it for an open file."""
    numbers = itertools.count()

    def refuse(source, target):
        if when(next(numbers), Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "Access is denied")

    return before_each(["replace"], refuse)


def assert_unmixed(folder):
    """Gives the run that the folder shows, if it shows any."""
    files = shown(folder)
    (run,) = set(files.values()) or {None}
    if "matches.csv" in files:
        assert whole(run).keys() - files.keys() <= {"mail.csv", "summary.json"}
    assert "mail.csv" not in files or "matches.csv" in files
    assert "summary.json" not in files or files == whole(run)
    return run


def assert_recovers(folder):
    """The run that an organiser could see is the one that stays."""
    seen = assert_unmixed(folder)
    recovered(folder)
    run = assert_unmixed(folder)
    assert seen in (run, None) and shown(folder) == whole(run)
    assert finished_runs(folder).keys() == {"check", "match"}
    return run


def test_a_kill_at_any_step_leaves_one_run_and_so_does_a_kill_of_the_recovery(folder):
    with kills(folder) as killed:
        publish(folder, "new", NEW)
    runs = []
    for copy in killed:
        with kills(copy) as killed_again:
            runs.append(assert_recovers(copy))
        assert set(map(assert_recovers, killed_again)) <= {runs[-1]}
    assert runs == sorted(runs, reverse=True)
    assert runs.count("old") > len(OLD) and runs.count("new") > len(NEW)


def test_the_next_run_carries_on_from_a_kill_at_any_step(folder):
    with kills(folder) as killed:
        publish(folder, "new", NEW)
    for copy in killed:
        publish(copy, "again", NEW)
        assert shown(copy) == dict.fromkeys(NEW, "again") and not Scratch(copy).path.exists()
        assert finished_runs(copy).keys() == {"check", "match"}


@pytest.mark.parametrize("step", range(len(OLD) + 1 + len(NEW)))
def test_a_move_that_fails_is_taken_back_even_across_a_kill(folder, step):
    with (
        kills(folder) as killed,
        refusing(lambda number, *_: number == step),
        pytest.raises(InputError, match="cannot replace"),
    ):
        publish(folder, "new", NEW)
    assert shown(folder) == whole("old") and not Scratch(folder).path.exists()
    assert [assert_recovers(copy) for copy in killed][-1] == "old"


@pytest.mark.parametrize("step", range(len(OLD) + 1 + len(NEW)))
def test_nothing_is_lost_if_no_move_can_be_taken_back(folder, step):
    with refusing(lambda number, *_: number >= step), pytest.raises(InputError):
        publish(folder, "new", NEW)
    assert assert_recovers(folder) == ("old" if step <= len(OLD) else "new")


@pytest.mark.parametrize("name", OLD)
def test_a_file_that_is_held_open_is_named_and_nothing_changes(folder, name):
    with (
        refusing(lambda _, *paths: folder / name in paths),
        pytest.raises(InputError, match=f"{name}: cannot replace .* close it"),
    ):
        publish(folder, "new", NEW)
    assert shown(folder) == whole("old")
    publish(folder, "new", NEW)
    assert shown(folder) == whole("new")


def test_an_interrupt_from_the_keyboard_is_taken_back(folder):
    numbers = itertools.count()

    def interrupt(*_):
        if next(numbers) == len(OLD) + 3:
            raise KeyboardInterrupt

    with before_each(["replace"], interrupt), pytest.raises(KeyboardInterrupt):
        publish(folder, "new", NEW)
    assert shown(folder) == whole("old")


@pytest.mark.parametrize("step", [4, 8])
def test_a_file_that_was_saved_after_a_kill_is_not_replaced(folder, step):
    with refusing(lambda number, *_: number >= step), suppress(InputError):
        publish(folder, "new", NEW)
    (folder / "matches.csv").write_text("saved from Excel")
    with pytest.raises(InputError, match=r"matches\.csv appeared after"):
        recovered(folder)
    assert (folder / "matches.csv").read_text() == "saved from Excel"
    (folder / "matches.csv").unlink()
    assert_recovers(folder)


def test_a_folder_of_parts_is_replaced_whole(tmp_path):
    def write(parts):
        with RunFolder(tmp_path / "run", "synth", "csv").writing({}) as paths:
            paths["export"].mkdir()
            for part in parts:
                (paths["export"] / part).touch()

    write("abc")
    with kills(tmp_path / "run") as killed:
        write("de")
    found = {frozenset(p.name for p in recovered(copy).glob("export.csv/*")) for copy in killed}
    assert found == {frozenset("abc"), frozenset("de")}


MATCH = "match export.csv --config round.toml"
REMATCH = "match export.csv --config fewer.toml --out week1"
READERS = {
    "history": (REMATCH, "match export.csv --config history.toml"),
    "history by its file": (REMATCH, "match export.csv --config history_file.toml"),
    "sat_out": (REMATCH, "match export.csv --config sat_out.toml"),
    "repair": (REMATCH, f"{MATCH} --repair week1"),
    "audit": (REMATCH, f"{MATCH} --audit week1/matches.csv"),
    "factors": ("factorize likes.csv --factors 3 --out fitted", "recommend fitted"),
    "equilibrium": (
        "recommend fitted --beta 0.5 --out today",
        "recommend fitted --equilibrium today --only online.csv",
    ),
    "index": (
        "ranks build lists.csv --config lists.toml --out index",
        "ranks query index --all -k 2",
    ),
    "model": (
        "train export.csv --config round.toml --couples couples.csv --out learned",
        f"{MATCH} --model ./learned",
    ),
}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A folder of each kind, and the inputs for other results of each kind."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/cases/stored/0.3.0", tmp_path / "stored"))
    for name, setting in {
        "fewer": 'withdrawn = ["p01", "p02", "p03"]',
        "history": 'history = ["week1"]',
        "history_file": 'history = ["week1/matches.csv"]',
        "sat_out": 'sat_out = "week1/unmatched.csv"',
    }.items():
        Path(f"{name}.toml").write_text(f"{Path('round.toml').read_text()}{setting}\n")
    likes = [f"x{a},y{b},{(a + b) % 2}\n" for a in range(6) for b in range(6) if a != b]
    Path("likes.csv").write_text("from,to,outcome\n" + "".join(likes))
    Path("lists.csv").write_text("id,first,second\na,x,y\nb,y,z\nc,z,x\n")
    Path("lists.toml").write_text('[[ranking]]\ncolumns = ["first", "second"]\n')
    Path("couples.csv").write_text("a,b\n" + "".join(f"p{k:02},p{k + 12}\n" for k in range(1, 12)))


@pytest.mark.parametrize("kind", READERS)
def test_a_reader_finds_the_earlier_results_or_the_new_ones(kind, stored, cli):
    def read():
        result = cli(*reader.split(), "--out", "read")
        assert result.status == 0, result.err
        summary = json.loads(Path("read/summary.json").read_text())
        return summary["input_hash"], json.dumps(summary["settings"])

    def keep(_, target):
        # Tasks save blocks on their own threads, and a folder cannot be copied as they do.
        if Path(target).name != "status.json" and Path(target).suffix != ".block":
            killed.append(shutil.copytree(folder, f"killed-{len(killed)}"))

    (writer, reader), killed = READERS[kind], []
    folder, old = Path(writer.split()[-1]), read()
    with before_each(["replace"], keep):
        assert (result := cli(*writer.split())).status == 0, result.err
    new, found = read(), set()
    for copy in killed:
        shutil.rmtree(folder)
        Path(copy).rename(folder)
        assert "finished" not in cli("status", folder).out
        found.add(read())
    assert old != new and found == {old, new}
