"""Wrong arguments to `recommend`, `score_matrix` and the options that public functions share."""

import numpy as np
import pytest
from surveys import read_synthetic, synthetic_rows

import tigermatch as tm


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return read_synthetic(synthetic_rows(60), tmp_path_factory.mktemp("options"))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"k": "3"}, "k is '3'"),
        ({"k": True}, "k is True"),
        ({"only": 3}, "Give a list of ids"),
        ({"tiers": "no"}, "Give True or False"),
        ({"thread": 1}, "Did you mean 'threads'"),
        ({"threads": 1.0}, "threads is 1.0"),
        ({"client": "x"}, "Give a dask.distributed.Client"),
        ({"capacity": 2}, "Give it to read_cohort's config"),
        ({"model": 3}, "model is of type int"),
        ({"prune": 0.8}, "Give True, False or a dict"),
        ({"balance": "yes"}, "Give True, False or a dict"),
    ],
)
def test_a_wrong_argument_is_named_with_its_mend(cohort, given, message):
    with pytest.raises(tm.InputError, match=message):
        tm.recommend(cohort, **given)


def test_a_file_is_not_a_cohort():
    with pytest.raises(tm.InputError, match=r"not str.*read_cohort"):
        tm.score_matrix("export.csv")


def test_numpy_values_serve(cohort):
    assert tm.recommend(cohort, np.uint8(200), prune=np.False_).equals(tm.recommend(cohort, 200))


def test_settings_of_pruning_turn_it_on(cohort):
    assert "prune" in tm.recommend(cohort, prune={"recall": 0.8}).attrs
    assert "prune" not in tm.recommend(cohort, prune={"on": False, "recall": 0.8}).attrs
