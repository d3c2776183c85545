"""People's features, against their answers."""

import numpy as np
import pytest
from surveys import read_synthetic, synthetic_rows

from tigermatch.kernels import features


@pytest.mark.parametrize("most", [40, 1000])
def test_features_hold_own_answers_and_what_is_minded(tmp_path, monkeypatch, most):
    monkeypatch.setattr(features, "_MOST_ENTRIES", most)
    cohort = read_synthetic(synthetic_rows(50), tmp_path)
    tables = cohort.pool(cohort.config).scorer.model.tables
    sheet, people = tables.sheet, np.array([7, 3, 49], np.int32)
    sizes = np.diff(sheet.first_entry)
    order = np.argsort(-tables.weights.sum(axis=1) / sizes, kind="stable")
    for person, found in zip(people, features.features_of(tables, people), strict=True):
        weights = tables.weights[np.arange(48), sheet.level[person]]
        minds, expected, rest = weights / (weights + 0.4 * weights.mean()), [], np.zeros(2)
        for q, end in zip(order, sizes[order].cumsum(), strict=True):
            entries = np.arange(*sheet.first_entry[q : q + 2])
            own = entries == sheet.entry[person, q]
            if end <= most:
                missed = 1 - tables.grades[sheet.stance[person, q] + entries]
                expected += [*own, *(minds[q] * missed)]
            else:
                rest += own[0], minds[q]
        np.testing.assert_allclose(found, [*expected, *rest], atol=1e-5)
