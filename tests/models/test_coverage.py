"""A question with `coverage`: the share of wants that are covered, under every model."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from screens import allowed_scores, surviving
from signups import SCALE, case

import tigermatch as tm
from tigermatch.models import bounded
from tigermatch.models.similarity import cohort_similarity

MODELS = ["baseline", "pam", "kernel", "soft-gated", "merged"]
SKILLS = {"column": "want", "type": "multi", "about": "offer", "coverage": True}
OPTIONS = [f"skill {k}" for k in range(30)]  # on the sheet they fill more than one word


def cohort_of(people, *questions, config=None, **columns):
    """From each person's wants and offers."""
    want, offer = ([";".join(sorted(person[k])) for person in people] for k in (0, 1))
    frame = pd.DataFrame({"id": range(len(people)), "want": want, "offer": offer, **columns})
    usual = {"question": list(questions or [SKILLS]), "baseline": {"penalty": 0}}
    return tm.read_cohort(frame, config=usual | (config or {}))


def share(one, other):
    (want, offer), (their_want, their_offer) = one, other
    if not (want or offer) or not (their_want or their_offer):
        return np.nan
    if want and their_offer:
        return len(want & their_offer) / len(want)
    return len(their_want & offer) / max(len(their_want), 1)


SETS = st.sets(st.sampled_from(OPTIONS[:4] + OPTIONS[-3:]), max_size=6)


@settings(max_examples=20)
@given(st.lists(st.tuples(SETS, SETS), min_size=2, max_size=9))
def test_it_equals_a_plain_loop(people):
    cohort = cohort_of(people, SKILLS | {"options": OPTIONS})
    scorer = cohort.pool(cohort.config).scorer.directional()
    everyone = np.arange(n := len(people), dtype=np.int32)
    right = np.array([[share(one, other) for other in people] for one in people], np.float32)
    np.testing.assert_array_equal(scorer.block(everyone, everyone)[:n, :n], right)
    listed = scorer.pairs(everyone.repeat(n), np.tile(everyone, n))
    np.testing.assert_array_equal(listed, right.ravel())
    total, pairs = cohort_similarity(cohort.answers, 0)
    assert not pairs or total / pairs == pytest.approx(np.nanmean(right))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("domain", [None, "General", "Skills"])
def test_more_wants_covered_score_higher_when_each_side_answered_one_column(model, domain):
    offers = [OPTIONS[5:7], OPTIONS[:1], OPTIONS[:2] + OPTIONS[5:], OPTIONS[:3], OPTIONS]
    people = [(OPTIONS[:4], ()), *(((), offer) for offer in offers)]
    others = [{"column": "q", "max": 5}, {"column": "r", "max": 5}] * bool(domain)
    questions = SKILLS | {"domain": domain or "General"}, *others
    cohort = cohort_of(people, *questions, config={"model": model}, q=3, r=2)
    scores = [tm.explain(cohort, "0", str(mentor)).score for mentor in range(1, 6)]
    assert all(fewer < more for fewer, more in itertools.pairwise(scores))


@pytest.mark.parametrize("model", MODELS)
def test_the_screens_lose_no_candidate(model, monkeypatch):
    monkeypatch.setattr(bounded, "_FEWEST_PEOPLE", 0)
    rng, n = np.random.default_rng(1), 300
    people = [
        [set(rng.choice(OPTIONS[:9], size)) for size in rng.integers(0, 4, 2)] for _ in range(n)
    ]
    columns = {f"q{k}": rng.integers(1, 6, n) for k in range(12)}
    others = ({"column": name, "max": 5, "domain": "AB"[len(name) % 2]} for name in columns)
    levels = rng.choice([0, 10, 50, 250], n, p=[0.1, 0.6, 0.25, 0.05])
    skills = SKILLS | {"domain": "A", "importance_column": "level"}
    cohort = cohort_of(people, skills, *others, config={"model": model}, level=levels, **columns)
    pool = cohort.pool(cohort.config)
    scores = allowed_scores(pool)
    thresholds = np.sort(np.nan_to_num(scores, nan=-99))[:, -3].clip(1e-3)
    due = scores >= np.minimum.outer(thresholds, thresholds)
    assert due.any() and surviving(pool, pool.screen, thresholds, False)[due].all()


def test_mentees_get_the_skills_that_they_want():
    skills = SKILLS | {"column": "Skills I want", "about": "Skills I offer", "importance": "Very"}
    questions = [
        skills | {"domain": "Values"},
        *({"column": f"Q{k}", "options": SCALE} for k in range(6)),
    ]
    sides = {"kind": "sides", "attribute": "Role", "sides": ["Mentor", "Mentee"]}
    pairs = tm.match(case("mentoring-skills", question=questions, rule=[sides])).pairs
    technical = ("raul", "diego", "yuki", "amelie.nguyen")
    assert len(pairs) == 4
    assert (pairs["a"].str.startswith(technical) == pairs["b"].str.startswith(technical)).all()


def test_explain_gives_the_share_and_no_option():
    cohort = cohort_of([({"Law", "Tax", "Yoga"}, {"None"}), ({"None"}, {"Law", "Tax", "Chess"})])
    explanation = tm.explain(cohort, "0", "1")
    (row,) = explanation.questions.itertuples()
    assert (row.a_satisfaction, row.b_satisfaction) == pytest.approx((2 / 3, 2 / 3))
    assert not any(word in repr(explanation).lower() for word in ("law", "tax", "yoga", "chess"))


def test_a_mandatory_question_asks_for_one_covered_want():
    people = [({"Law", "Tax"}, ()), ((), {"Law"}), ((), {"Chess"})]
    cohort = cohort_of(people, SKILLS | {"importance": "Mandatory"}, {"column": "q", "max": 5}, q=1)
    assert [tm.explain(cohort, "0", other).eligible for other in "12"] == [True, False]


def test_it_is_for_multi_selects():
    with pytest.raises(tm.InputError, match="`coverage` needs"):
        cohort_of([({"a"}, {"b"})] * 2, SKILLS | {"type": "single"})
