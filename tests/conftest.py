import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from drafts import PLAIN
from forms import save
from hypothesis import HealthCheck, settings

import tigermatch as tm
from tigermatch.cli import main
from tigermatch.kernels.jit import NOTICE

NOTICE.due = False  # or the notes of a test would depend on which tests ran before it

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture
def triads():
    """Fourteen synthetic people in the paper's format, with their right scores."""
    return ROOT / "tests" / "cases" / "triads"


@pytest.fixture
def public_data():
    """Other people's data, which lies beside the checkout and never in it."""
    path = ROOT.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return path


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command in this process and give its exit status and output."""

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["tigermatch", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture
def init(cli, tmp_path):
    """Draft a config for a file, or for a table of these columns beside two plain questions."""

    def run(source=None, *args, **columns):
        if source is None:
            columns = PLAIN | {name: (cells * 12)[:12] for name, cells in columns.items()}
            source = save(tmp_path / "export.csv", [columns, *zip(*columns.values(), strict=True)])
        path = tmp_path / f"{source.name}.toml"
        done = cli("init", source, "--out", path, *args)
        if done.status == 0:
            done.source, done.path, done.text = source, path, path.read_text(encoding="utf-8")
            done.config = tomllib.loads(done.text)
            done.questions = {q["column"]: q for q in done.config.get("question", ())}
            done.rules = {rule.pop("kind"): rule for rule in done.config.get("rule", ())}
            done.undecided = [table.get("column") for table in done.config.get("undecided", ())]
            done.cohort = None if "NOT READY" in done.err else tm.read_cohort(source, config=path)
        return done

    return run
