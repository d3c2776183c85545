"""The learners, and the files that they write."""

import json
import stat
import tomllib
from functools import cache

import numpy as np
import pytest
import tomli_w
from planted import MODES, SEXES, planted, planted_rows
from scipy.stats import mannwhitneyu
from surveys import read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.learning import evolution, gates, weights
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor

QUICK = {"population": 40, "generations": 25}


@cache
def trained(learner, **options):
    return tm.train(*planted(200), learner, **QUICK, **options)


@pytest.fixture(scope="module")
def wishful(tmp_path_factory):
    """A cohort with importances, limits, priorities and blanks, and any pairs as its couples."""
    cohort = read_synthetic(synthetic_rows(60), tmp_path_factory.mktemp("q"), domains={"Social": 0})
    return cohort, list(zip(cohort.ids[:30], cohort.ids[30:], strict=True))


def training_set(wishful, **changes):
    cohort, couples = wishful
    return Run.of(cohort, **changes).read_training_set(couples, {"exclusivity": 0.5})


RANKERS = [
    (gates.Gates, gates.GateChoice(True, 0.1), {"model": "soft-gated"}),
    (gates.Gates, gates.GateChoice(False, 0.1), {"model": "soft-gated"}),
    *(
        (
            weights.BaselineWeights,
            weights.WeightChoice(0.1),
            {"baseline": {"mean": mean, "penalty": 9}},
        )
        for mean in ("geometric", "arithmetic")
    ),
    *(
        (
            weights.PamWeights,
            weights.WeightChoice(0.1),
            {"model": "pam", "pam": {"bound": b, "delta": d}},
        )
        for b, d in (("normal", 0.1), ("hoeffding", 0.2), ("bernstein", 0.9))
    ),
]


def somewhere(wishful, kind, changes):
    """A ranker, at parameters where every penalty is at work."""
    taught, rng = training_set(wishful, **changes), np.random.default_rng(1)
    ranker = kind(taught, taught.sampled(taught.couples, taught.couples, 4))
    start = ranker.start()[0]
    parameters = start + rng.uniform(-0.4, 0.4, len(start))
    if kind is gates.Gates:
        parameters[-1] = 1.2
    return taught, ranker, parameters


@pytest.mark.parametrize(("kind", "choice", "changes"), RANKERS)
def test_gradients_equal_finite_differences(wishful, kind, choice, changes):
    _, ranker, parameters = somewhere(wishful, kind, changes)
    differences = [
        ranker.objective(parameters + step, choice)[0]
        - ranker.objective(parameters - step, choice)[0]
        for step in 1e-6 * np.eye(len(parameters))
    ]
    gradient = ranker.objective(parameters, choice)[1]
    assert np.count_nonzero(gradient) == len(gradient)
    assert gradient == pytest.approx(np.array(differences) / 2e-6, rel=1e-4, abs=1e-8)


@pytest.mark.parametrize(("kind", "choice", "changes"), RANKERS)
def test_a_learner_sees_the_scores_of_its_model(wishful, kind, choice, changes):
    taught, ranker, parameters = somewhere(wishful, kind, changes)
    scores = ranker.scores(parameters, choice)[0]
    if kind is gates.Gates:
        names = ("weight", "a", "b", "mu", "sigma")
        settings = taught.with_domains(
            [
                dict(zip(names, values, strict=True), acceptability=choice.acceptability)
                for values in ranker.named(parameters).T.tolist()
            ]
        )
    else:
        learned = np.zeros(len(taught.weights))
        learned[taught.domains] = np.exp(parameters[:-1])
        settings = taught.settings.with_weights(taught.answers, learned)
        scores *= (100 if kind is weights.BaselineWeights else 1) / np.exp(parameters[-1])
    expected = settings.scorer(taught.answers).pairs(*ranker.examples[:2])
    assert scores == pytest.approx(expected, abs=3e-3)


def test_the_search_judges_a_configuration_as_the_kernel_model_would(wishful, monkeypatch):
    monkeypatch.setattr(evolution, "_SAMPLED", 58)
    monkeypatch.setattr(evolution, "_PAIRS_A_TASK", 1000)
    taught = training_set(wishful, model="kernel", min_overlap=1)
    population = evolution._random(np.random.default_rng(0), taught, 4)
    results = evolution._evaluator(taught, taught.couples, taught.couples).results(
        Executor(), population
    )
    a, b = taught.couples.T
    for k, genes in enumerate(zip(*population, strict=True)):
        domains = [
            {**evolution.SHAPES[shape], "alpha": int(alpha), "weight": float(weight)}
            for shape, alpha, weight in zip(*genes, strict=True)
        ]
        everyone = taught.candidates.everyone()
        scorer = taught.with_domains(domains).scorer(taught.answers)
        matrix = scorer.pairs(everyone.repeat(60), np.tile(everyone, 60)).reshape(60, 60)
        true = matrix[a, b]
        matrix[a, b] = matrix[b, a] = matrix[everyone, everyone] = np.nan
        above = (matrix[taught.couples] > true[:, None, None]).sum(axis=2)
        assert (results.above[k] == above).all()
        others = matrix[~np.isnan(matrix)]
        auc = mannwhitneyu(true, others).statistic / (len(true) * len(others))
        hits = above < 3
        objective = 3 * (above == 0).mean() + 2 * hits.all(axis=1).mean() + hits.mean() + auc / 2
        assert results.objective(3)[k] == pytest.approx(objective, abs=1e-4)


@pytest.mark.parametrize("learner", ["soft-gated", "evolutionary"])
@pytest.mark.parametrize("options", [{}, {"acceptability": True}])
def test_learners_recover_the_planted_modes(learner, options):
    assert trained(learner, **options).domains["mode"].to_dict() == MODES


@pytest.mark.parametrize("learner", ["learned-baseline", "learned-pam"])
def test_learned_weights_favour_the_domain_in_which_couples_are_alike(learner):
    weight = trained(learner).domains["weight"]
    assert weight["Alike"] > 3 * weight["Noise"] > 3 * weight["Unlike"]
    assert weight.sum() == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize("learner", ["soft-gated", "evolutionary"])
def test_the_seed_alone_decides_a_model(learner):
    rows, tables, couples = planted_rows(200)
    config = {"id": "id", "question": tables, "rule": [SEXES]}
    cohort, mixed = tm.read_cohort(rows[::-1], config=config), couples[::-1][["b", "a"]].to_numpy()
    assert tm.train(cohort, mixed, learner, **QUICK, threads=1) == trained(learner)
    assert not trained(learner, seed=1).domains.equals(trained(learner).domains)


def test_a_model_file_does_not_tell_who_is_with_whom():
    cohort, couples = planted(20)
    swapped = couples.assign(b=np.roll(couples["b"], 1))
    one, other = (tm.train(cohort, known, "baseline").trained for known in (couples, swapped))
    assert one.fingerprints == other.fingerprints != ()


def test_a_model_that_learned_nothing_says_so(caplog):
    tm.train(*planted(20), l1=100)
    assert "learned nothing" in caplog.text


def test_a_dropped_domain_still_counts_in_the_overlap():
    cohort, couples = planted(200, blanks=0, min_overlap=15)
    model = tm.train(cohort, couples)
    assert model.trained.modes["Noise"] == "irrelevant"
    assert tm.explain(cohort, "m0", "f0", model=model).score > 0


@pytest.fixture
def files(tmp_path):
    rows, tables, couples = planted_rows(40)
    rows.to_csv(tmp_path / "export.csv", index=False)
    couples.to_csv(tmp_path / "couples.csv", index=False)
    (tmp_path / "c.toml").write_text(tomli_w.dumps({"id": "id", "question": tables}))
    return tmp_path / "export.csv", "--config", tmp_path / "c.toml"


def test_a_model_file_serves_every_command(cli, files, tmp_path):
    known, model = ("--couples", tmp_path / "couples.csv"), tmp_path / "run" / "model.toml"
    assert "complementarity" in cli("train", *files, *known, "--out", model.parent).out
    assert stat.S_IMODE(model.stat().st_mode) == 0o600
    saved = tomllib.loads(model.read_text())
    assert (saved["format"], saved["model"], saved["trained"]["couples"]) == (2, "soft-gated", 40)

    assert cli("match", *files, "--model", model, "--out", tmp_path / "m").status == 0
    settings = json.loads((tmp_path / "m" / "summary.json").read_text())["settings"]
    assert settings["soft_gated"]["domains"] == saved["soft_gated"]["domains"]

    config = tmp_path / "c.toml"
    config.write_text('model = "run/model.toml"\n' + config.read_text())
    cohort = tm.read_cohort(files[0], config=config)
    expected = tm.recommend(cohort, model=tm.train(cohort, known[1]))
    assert tm.recommend(cohort).equals(expected)
    assert tm.recommend(cohort, model=model.parent).equals(expected)
    assert cohort.scoring({"model": "baseline"}).trained is None

    only = "--solver", "none", "--no-analyses", "--model", model
    result = cli("evaluate", *files, *known, *only, "--out", tmp_path / "e")
    assert "was trained on people of 40 of these 40 couples" in result.err
    assert "model.toml (in sample),auc" in (tmp_path / "e" / "metrics.csv").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 2", "format = 3", "format is '3'.*Upgrade"),
        ("format = 2", "", "not a model file"),
        ("format = 2", "format = ", "broken TOML"),
        ("priority_boost", "priority_bost", "model.toml: unknown setting"),
        ("Noise", "Hobbies", "trained on the domains.*Hobbies"),
        ("sigma = ", "sigma = -", "sigma"),
    ],
)
def test_a_bad_model_file_is_refused(tmp_path, old, new, message):
    trained("soft-gated").save(path := tmp_path / "model.toml")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(tm.InputError, match=message):
        tm.match(planted(10)[0], model=path)


def test_untrained_soft_gated_says_so_and_is_the_mixed_kernel(caplog):
    cohort, people = planted(20)[0], np.arange(40, dtype=np.int32)
    scores = tm.score_matrix(cohort, model="soft-gated").to_numpy()
    assert "untrained" in caplog.text
    mutual, distance = (tm.tensors(cohort).compute()[name] for name in ("mutual", "distance"))
    kernel = np.exp(-((distance / 0.35) ** 2)) + np.exp(-(((distance - 0.5) / 0.35) ** 2) / 2)
    expected = np.nansum(mutual * kernel / 2, axis=2)
    expected[people, people] = np.nan
    assert scores == pytest.approx(expected, abs=1e-5, nan_ok=True)


def test_what_cannot_be_trained_is_refused():
    cohort, couples = planted(10)
    with pytest.raises(tm.InputError, match="Too few couples to train on: there are 7"):
        tm.train(cohort, couples[:7])
    with pytest.raises(tm.InputError, match="'merged' is not a learner"):
        tm.train(cohort, couples, "merged")
    with pytest.raises(tm.InputError, match="nothing to learn from"):
        tm.train(cohort, couples, min_overlap=16)
    with pytest.raises(tm.InputError, match="Run `train`"):
        tm.match(cohort, model="evolutionary")


def test_a_model_file_leaves_the_width_of_tiers_to_the_config():
    cohort, couples = tm.make_cohort(200)
    assert "tau" not in tm.train(cohort, couples, "learned-pam").settings
