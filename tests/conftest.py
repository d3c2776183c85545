import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from tigermatch.cli import main
from tigermatch.kernels.notice import NOTICE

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
