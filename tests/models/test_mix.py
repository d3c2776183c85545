"""A question with `mix`: partners should answer differently, under every model."""

import numpy as np
import pandas as pd
import pytest
from reference import Reference, Triad, sigmoid
from screens import allowed_scores, surviving

import tigermatch as tm
from tigermatch.models import bounded

MODELS = ["baseline", "pam", "kernel", "soft-gated", "merged"]
QUESTIONS = [
    {"type": kind, "size": size, "domain": "AB"[k % 2], "mix": mix, "tolerance": tolerance}
    for k, (kind, size, mix, tolerance) in enumerate(
        [
            *[("scale", 7, True, 1), ("scale", 5, True, 2), ("scale", 3, True, 0)],
            *[("single", 4, True, 0), ("multi", 3, True, 0), ("multi", 9, True, 0)],
            *[("scale", 5, False, 1), ("single", 3, False, 0), ("multi", 9, False, 0)],
        ]
    )
]


class Mixing(Reference):
    def centre_and_tolerance(self, i, q):
        own, question = self.triad(i, q).own, self.questions[q]
        if not question["mix"]:
            return super().centre_and_tolerance(i, q)
        options = set(range(1, question["size"] + 1))
        if question["type"] != "scale":
            return options - own or options, 0

        def reach(step):
            return max(step - 1, question["size"] - step)

        (mine,) = own
        far = {o for o in options if abs(o - mine) > question["tolerance"]}
        return far | {o for o in options if abs(o - mine) in (reach(mine), reach(o))}, 0

    def acceptability(self, i, j, q):
        if self.questions[q]["mix"] and self.questions[q]["type"] != "scale":
            return sigmoid(2 if self.accepted(i, q) & self.triad(j, q).own else -1)
        return super().acceptability(i, j, q)

    def distance(self, i, j, domain):
        shared = self.shared(i, j, domain)
        apart = [1 - self.item_similarity(i, j, q) for q in shared if not self.questions[q]["mix"]]
        return sum(apart) / len(shared) if shared else np.nan


def invented(count, model):
    """A cohort with blanks and vetoes, and its reference."""
    rng, people, rows = np.random.default_rng(2), [], []
    for k in range(count):
        answers, row = [], {"id": k}
        for q, question in enumerate(QUESTIONS):
            size = question["size"]
            ticks = rng.integers(1, size + 1) if question["type"] == "multi" else 1
            own = (rng.permutation(size)[: ticks * (rng.random() > 0.1)] + 1).tolist()
            level = int(rng.choice([0, 10, 50, 250], p=[0.1, 0.5, 0.33, 0.07]))
            answers.append(Triad(frozenset(own), None, level))
            row |= {f"q{q}": ";".join(map(str, own)), f"level{q}": level}
        people.append({"id": k, "priorities": (), "answers": answers})
        rows.append(row)
    tables = [
        {"column": f"q{q}", "importance_column": f"level{q}"}
        | {name: question[name] for name in ("type", "domain", "mix")}
        | {"options": [str(k + 1) for k in range(question["size"])]}
        | ({"tolerance": question["tolerance"]} if question["type"] == "scale" else {})
        for q, question in enumerate(QUESTIONS)
    ]
    config = {"question": tables, "model": model, "merged": {"mutual_boost": 1}}
    cohort = tm.read_cohort(pd.DataFrame(rows), config=config)
    return cohort, Mixing(QUESTIONS, people, {"model": model})


def one_question(answers, model="baseline", **settings):
    question = {"column": "q", "mix": True} | settings
    config = {"question": [question], "model": model, "baseline": {"penalty": 0}}
    return tm.read_cohort(pd.DataFrame({"id": range(len(answers)), "q": answers}), config=config)


@pytest.mark.parametrize("model", ["baseline", "pam", "kernel", "merged"])
def test_scores_and_vetoes_equal_a_plain_loop(model):
    cohort, reference = invented(n := 14, model)
    pool, (a, b) = cohort.pool(cohort.config), np.array(np.triu_indices(n, 1), np.int32)
    right = np.array(reference.matrix(getattr(reference, model)))
    np.testing.assert_allclose(pool.scorer.pairs(a, b), right[a, b], 1e-4, 1e-4)
    free = [not (reference.vetoes(i, j) or reference.vetoes(j, i)) for i, j in np.c_[a, b]]
    assert pool.rules[0].allows(a, b).tolist() == free
    assert 0 < sum(free) < len(free)


@pytest.mark.parametrize("model", MODELS)
def test_the_screens_lose_no_candidate(model, monkeypatch):
    monkeypatch.setattr(bounded, "_FEWEST_PEOPLE", 0)
    cohort, _ = invented(120, model)
    pool = cohort.pool(cohort.config)
    scores = allowed_scores(pool)
    thresholds = np.sort(np.nan_to_num(scores, nan=-99))[:, -3].clip(1e-3)
    due = scores >= np.minimum.outer(thresholds, thresholds)
    assert due.any() and surviving(pool, pool.screen, thresholds, False)[due].all()


@pytest.mark.parametrize("model", MODELS)
def test_unlike_goes_with_unlike(model):
    scores = tm.score_matrix(one_question([*"aabc"], model, type="single")).fillna(-99).to_numpy()
    assert scores[0, 1] < scores[0, 2] == scores[0, 3]


@pytest.mark.parametrize(
    ("answers", "settings"),
    [
        ([2, 1], {"max": 3, "tolerance": 1}),
        (["a;b", "a;b"], {"type": "multi"}),
        (["a;b", "a"], {"type": "multi"}),
    ],
)
def test_no_answer_leaves_its_giver_with_nobody(answers, settings):
    explained = tm.explain(one_question(answers, importance="Mandatory", **settings), "0", "1")
    assert explained.eligible
    assert explained.questions[["a_satisfaction", "b_satisfaction"]].to_numpy().tolist() == [[1, 1]]


def test_a_mail_does_not_tell_that_every_answer_differs():
    questions = [{"column": name, "max": 2, "mix": True} for name in "pqr"]
    config = {"question": questions, "mail": {"contact": ["id"]}, "baseline": {"penalty": 0}}
    shown = set()
    for last in (1, 2):
        frame = pd.DataFrame({"id": [0, 1], "p": [1, 2], "q": [1, 2], "r": [1, last]})
        cohort = tm.read_cohort(frame, config=config)
        shown |= set(tm.mails(cohort, tm.match(cohort))["agreement"])
    assert shown == {83}


@pytest.mark.parametrize(
    "clash",
    [
        {"max": 5, "accept_column": "id"},
        {"max": 5, "accept": "at most"},
        {"type": "multi", "coverage": True},
        {"type": "priority", "options": ["a", "b"]},
    ],
)
def test_what_else_says_whom_to_accept_is_refused(clash):
    with pytest.raises(tm.InputError, match="`mix` does not go with"):
        one_question([1, 2], **clash)


def test_a_trained_model_remembers_which_questions_mix(tmp_path):
    answers = np.arange(40) % 5 + 1
    mixing, alike = (one_question(answers, max=5, mix=mix) for mix in (True, False))
    couples = [(str(k), str(k + 20)) for k in range(20)]
    for own, other in ((mixing, alike), (alike, mixing)):
        tm.train(own, couples, "learned-baseline").save(path := tmp_path / "model.toml")
        assert tm.explain(own, "0", "4", model=path).model == "baseline"
        with pytest.raises(tm.InputError, match="trained with another `mix` on 'q'"):
            tm.explain(other, "0", "4", model=path)
