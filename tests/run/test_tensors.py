import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from surveys import both_ways, read_synthetic, surveys, synthetic_rows

import tigermatch as tm
from tigermatch.report import tensors


@settings(max_examples=25)
@given(surveys(most_people=5), st.sampled_from(["normal", "hoeffding", "bernstein"]))
def test_tensors_equal_the_plain_loop(survey, bound):
    cohort, plain = both_ways(survey, pam={"bound": bound})
    lazy = tm.tensors(cohort)
    found = lazy.compute()
    for i, j in itertools.permutations(range(len(cohort)), 2):
        for d, domain in enumerate(lazy.domains):
            ways = [plain.statistics(a, b, domain) for a, b in ((i, j), (j, i))]
            distance = plain.distance(i, j, domain)
            expected = {
                "bound": [plain.bound(i, j, domain), plain.bound(j, i, domain)],
                "radius": [way[1] for way in ways],
                "n_eff": [way[2] for way in ways],
                "mutual": plain.mutual(i, j, domain),
                "distance": distance,
                "reliability": not math.isnan(distance),
            }
            for name, values in expected.items():
                np.testing.assert_allclose(found[name][i, j, d], values, atol=2e-5, rtol=1e-5)


def test_blocks_files_and_chosen_pairs_agree(cli, triads, tmp_path, monkeypatch):
    monkeypatch.setattr(tensors, "_SIDE", 5)
    monkeypatch.setattr(tensors, "_PAIRS_A_TASK", 2)
    inputs = [triads / "export.csv", "--questions", triads / "questions.json"]
    lazy = tm.tensors(tm.read_cohort(inputs[0], inputs[2]))
    assert lazy["bound"].numblocks[:2] == (3, 3)
    assert cli("tensors", *inputs, "--out", tmp_path / "all").status == 0
    saved = np.load(tmp_path / "all" / "tensors.npz")
    assert (list(saved["ids"]), list(saved["domains"])) == (list(lazy.ids), lazy.domains)
    for name, values in lazy.compute().items():
        np.testing.assert_array_equal(saved[name], values)

    pairs = triads / "expected.csv"
    assert cli("tensors", *inputs, "--pairs", pairs, "--out", tmp_path / "some").status == 0
    table = pd.read_parquet(tmp_path / "some" / "tensors.parquet")
    assert len(table) == 91 * len(lazy.domains)
    at = (
        *map(lazy.ids.get_indexer, (table["a"], table["b"])),
        [*map(lazy.domains.index, table["domain"])],
    )
    np.testing.assert_array_equal(table[["bound_ab", "bound_ba"]], saved["bound"][at])
    np.testing.assert_array_equal(table["distance"], saved["distance"][at])


def test_a_large_cohort_is_lazy_and_its_dense_form_is_refused_with_its_size(tmp_path):
    rows = pd.concat([synthetic_rows(1000)] * 100).assign(participantId=range(100_000))
    lazy = tm.tensors(read_synthetic(rows, tmp_path))
    assert lazy["mutual"].shape == (100_000, 100_000, 7)
    assert lazy["distance"][5, 1005].compute().max() == 0  # the same answers
    with pytest.raises(tm.InputError, match=r"100,000 people need 5,040\.0 GB"):
        lazy.compute()


def test_wrong_names_and_arguments_are_input_errors(triads):
    cohort = tm.read_cohort(triads / "export.csv", triads / "questions.json")
    lazy = tm.tensors(cohort)
    assert "bound" in lazy and "14 people" in repr(lazy)
    with pytest.raises(tm.InputError, match="Did you mean 'bound'"):
        lazy["bounds"]
    with pytest.raises(tm.InputError, match="Expected a Cohort"):
        tm.tensors("export.csv")
    with pytest.raises(tm.InputError, match="unknown model '3'"):
        tm.tensors(cohort, model=3)
