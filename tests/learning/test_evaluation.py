"""The metrics, the protocol and its outputs."""

import itertools
import json
from hashlib import blake2b

import numpy as np
import pandas as pd
import pytest
from planted import planted, planted_rows
from scipy import stats
from surveys import SEEKS, read_synthetic

import tigermatch as tm
from tigermatch.data.people import People
from tigermatch.io.pairs import read_couples
from tigermatch.learning import learners
from tigermatch.learning.evaluation.candidates import Constant
from tigermatch.learning.evaluation.metrics import Metric, Resampler, holm, interval, metrics_of
from tigermatch.learning.evaluation.ranks import RankingTask, Standing
from tigermatch.learning.examples import TrainingSet
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor
from tigermatch.synth.cohort import Recipe
from tigermatch.synth.likes import LikesRecipe

RANKS_ONLY = {"solvers": (), "analyses": False, "resamples": 200}
LEARNERS = ["soft-gated", "evolutionary"]
ALL_LEARNERS = [*LEARNERS, "learned-baseline", "learned-pam"]
QUICK = {"population": 24, "generations": 12, "folds": 3, **RANKS_ONLY}


def values(standing, signed=False):
    return {name: metric.value for name, metric in metrics_of([standing], signed).items()}


def test_metrics_equal_a_case_worked_by_hand():
    # One couple ranks each other 1st and 4th. In the other, the places are 1 to 2, and 3 to 6.
    above, level = np.array([[0, 3], [0, 2]]), np.array([[0, 0], [1, 3]])
    standing = Standing(above, level, np.array([6.0, 2.0]), np.array([[[1.0], [7]], [[2], [0]]]))
    expected = {
        "hit@1": (1 + 0 + 1 / 2 + 0) / 4,
        "hit@3": (1 + 0 + 1 + 1 / 4) / 4,
        "hit@10": 1,
        "mrr": (1 + 1 / 4 + (1 + 1 / 2) / 2 + (1 / 3 + 1 / 4 + 1 / 5 + 1 / 6) / 4) / 4,
        "mean_rank": (1 + 4 + 1.5 + 4.5) / 4,
        "median_rank": (1.5 + 4) / 2,
        "mutual@3": (0 + 1 / 4) / 2,
        "auc": (3 + 2.5) / 8,
        "lift": 4 / 2.5,
    }
    assert {name: values(standing)[name] for name in expected} == pytest.approx(expected)
    assert values(standing, signed=True)["lift_difference"] == pytest.approx(4 - 2.5)


def test_auc_is_the_mann_whitney_statistic():
    rng, zeros = np.random.default_rng(0), np.zeros((40, 2), int)
    true = rng.choice([-np.inf, 1, 2, 3, 4], 40)
    sampled = rng.choice([np.nan, -np.inf, 0, 1, 2, 3], (40, 2, 7))
    drawn = sampled[~np.isnan(sampled)]
    expected = stats.mannwhitneyu(true, drawn).statistic / (40 * len(drawn))
    assert values(Standing(zeros, zeros, true, sampled))["auc"] == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "statistic"), [("mean", np.mean), ("median", np.median)])
def test_resampling_agrees_with_scipy(kind, statistic):
    one, other = np.random.default_rng(1).normal([[0.5], [0]], 1, (2, 12))
    metrics = [Metric(kind, x if kind == "mean" else np.stack([x, x], 1)) for x in (one, other)]
    resampler = Resampler(12, 20_000, 0)
    exact = stats.permutation_test(
        (one, other),
        lambda x, y, axis: statistic(x, axis=axis) - statistic(y, axis=axis),
        permutation_type="samples",
    )
    assert resampler.p_value(*metrics) == pytest.approx(exact.pvalue, abs=0.01)
    theirs = stats.bootstrap((one,), statistic, method="percentile", random_state=0)
    assert interval(resampler.replicates(metrics[0])) == pytest.approx(
        tuple(theirs.confidence_interval), abs=0.06
    )
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


def trial_of(cohort, couples, executor):
    protocol = Run.of(cohort).read_protocol(couples, "baseline", {})
    return RankingTask.of(executor, protocol.candidates, protocol.couples, 20, 0)


@pytest.mark.parametrize("block", [None, 100])
@pytest.mark.parametrize("within", [False, True])
def test_ranks_equal_brute_force_with_rules_ties_and_unscored_pairs(
    tmp_path, monkeypatch, block, within
):
    if block:  # each class is then swept on its own
        monkeypatch.setattr("tigermatch.learning.evaluation.candidates._FEWEST_SPARED", 0)
        monkeypatch.setattr("tigermatch.learning.evaluation.candidates._FEWEST_ROWS", 10)
    rows, couples = Recipe(people=700, blanks=0.15, couples=0.9).part(0)
    rows = rows.assign(age=np.random.default_rng(0).uniform(20, 30, 700).round(2))
    pairs = np.random.default_rng(0).choice(rows["participantId"], (3000, 2))
    pd.DataFrame(pairs, columns=["a", "b"]).to_csv(tmp_path / "x.csv", index=False)
    rules = [SEEKS] + [{"kind": "within", "attribute": "age", "gap": 6}] * within
    settings = {"min_overlap": 28, "baseline": {"penalty": 350}, "exclude": tmp_path / "x.csv"}
    cohort, executor = read_synthetic(rows, tmp_path, rule=rules, **settings), Executor(block=block)
    trial = trial_of(cohort, couples, executor)
    standing = trial.standing(executor, cohort.scoring({}).scorer(cohort.answers))

    a, b = np.indices((700, 700), np.int32).reshape(2, -1)
    allowed = np.all([a != b, *(rule.allows(a, b) for rule in cohort.rules)], 0).reshape(700, 700)
    scores = np.where(allowed, tm.score_matrix(cohort).fillna(-np.inf), np.nan)
    own = scores[trial.ends()][:, None, None]
    assert {-np.inf, 0} < set(own.ravel())
    assert (trial.counts == allowed.sum(axis=1)[trial.couples]).all()
    assert (standing.above == (scores[trial.couples] > own).sum(axis=2)).all()
    assert (standing.level == (scores[trial.couples] == own).sum(axis=2) - 1).all()
    assert allowed[trial.other_pairs()].all()
    assert (trial.non_partners != trial.couples[:, ::-1, None]).all()


def test_a_constant_scorer_scores_at_chance():
    trial = trial_of(*planted(50), Executor())
    found = values(trial.standing(Executor(), Constant(100)))
    harmonic = sum(1 / k for k in range(1, 51))
    expected = {"hit@1": 1 / 50, "hit@10": 10 / 50, "mrr": harmonic / 50, "median_rank": 25.5}
    expected |= {"mutual@3": (3 / 50) ** 2, "auc": 0.5, "lift": 1}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found == values(trial.chance())


def test_a_model_that_ties_most_candidates_is_flagged(caplog):
    cohort, couples = planted(20, baseline={"penalty": 220})
    scores = tm.score_matrix(cohort).loc[couples["a"], couples["b"]].to_numpy()
    level = [(side == np.diag(scores)[:, None]).sum(axis=1) - 1 for side in (scores, scores.T)]
    result = tm.evaluate(cohort, couples, ["baseline", "kernel"], **RANKS_ONLY)
    assert result.summary["models"]["baseline"]["tied"] == pytest.approx(np.mean(level) / 19)
    for text in (caplog.text, tm.evaluation_html(result)):
        assert text.count("ties a partner") == 1


def test_a_configs_own_gates_are_judged_as_set():
    cohort, couples = planted(9, model="soft-gated", soft_gated={"a": -50})
    ranks = tm.evaluate(cohort, couples, **RANKS_ONLY).table["mean_rank"]
    assert ranks["soft-gated (as set)"] == ranks["kernel"]


def test_learners_beat_the_baseline_on_held_out_couples():
    result = tm.evaluate(*planted(90), ["baseline", *LEARNERS], **QUICK)
    tests = result.comparisons.query("against == 'baseline' and metric in ('auc', 'hit@10')")
    assert len(tests) == 4
    assert (tests["low"] > 0.15).all() and (tests["p"] < 0.01).all()
    assert result.summary["models"]["soft-gated"]["basis"] == "cross-validated"


def test_models_trained_on_shuffled_couples_score_at_chance():
    cohort, couples = planted(160)
    couples["b"] = np.random.default_rng(0).permutation(couples["b"])
    metrics = tm.evaluate(cohort, couples, ALL_LEARNERS, **QUICK).metrics
    for name, chance in (("auc", 0.5), ("mean_rank", 80.5), ("hit@10", 10 / 160)):
        rows = metrics[metrics["metric"] == name]
        assert len(rows) == 5
        assert (abs(rows["value"] - chance) <= 0.75 * (rows["high"] - rows["low"]) + 1e-9).all()


def test_nobody_held_out_is_a_training_positive_or_negative(monkeypatch):
    seen, held_out = [], []
    examples, learn, standing = TrainingSet._examples, learners.learn, RankingTask.standing

    cohort, couples = planted(30)
    everyone = pd.Index(cohort.people.keys(0))

    def noting_examples(training_set, *args):
        made = examples(training_set, *args)
        seen[-1].update(
            everyone.get_indexer(training_set.candidates.keys[np.append(made.a, made.b)])
        )
        return made

    monkeypatch.setattr(TrainingSet, "_examples", noting_examples)
    monkeypatch.setattr(learners, "learn", lambda *args: seen.append(set()) or learn(*args))
    monkeypatch.setattr(
        RankingTask,
        "standing",
        lambda t, *args: held_out.append({*t.couples.flat}) or standing(t, *args),
    )
    monkeypatch.setattr(Executor, "in_order", lambda _, shared, tasks: (t(shared) for t in tasks))
    tm.evaluate(cohort, couples, ALL_LEARNERS, **QUICK)
    assert len(seen) == len(held_out) == 12
    for trained_on, judged_on in zip(seen, held_out, strict=True):
        assert trained_on == set(range(60)) - judged_on
    assert sorted(itertools.chain(*held_out[:3])) == list(range(60))


def test_a_model_is_held_out_only_on_other_couples():
    cohort, couples = planted(40)
    model = {"mine": tm.train(cohort, couples[:20], "learned-baseline")}
    for first, name, basis in ((20, "mine", "held out"), (19, "mine (in sample)", "in sample")):
        result = tm.evaluate(cohort, couples[first:], model, seed=5, **RANKS_ONLY)
        assert result.summary["models"][name]["basis"] == basis
    remarried = [("m0", "f30"), ("m30", "f31"), ("m31", "f32")]
    result = tm.evaluate(cohort, remarried, model, **RANKS_ONLY)
    assert result.summary["models"]["mine (in sample)"]["couples_seen"] == 1
    del model["mine"].settings["trained"]["fingerprints"]
    result = tm.evaluate(cohort, couples, model, **RANKS_ONLY)
    assert result.summary["models"]["mine"]["basis"] == "unchecked"


@pytest.mark.parametrize(
    ("questions", "grown", "other"), [(48, "in sample", "held out"), (6, "unchecked", "unchecked")]
)
def test_a_fingerprint_needs_answers_that_cannot_be_guessed(questions, grown, other):
    answers = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (80, questions))).add_prefix("q")
    config = {"question": [{"column": name, "max": 5} for name in answers]}
    rows, couples = answers.assign(id=range(80)), np.arange(40).reshape(-1, 2)
    model = tm.train(tm.read_cohort(rows[:60], config=config), couples, "baseline")

    def basis(table):
        cohort = tm.read_cohort(table, config=config)
        return Run.of(cohort).read_protocol(couples, model, {}).contenders[0].basis

    assert basis(rows[59::-1]) == "in sample"
    assert basis(rows) == grown
    assert basis(rows[:60].assign(q0=rows["q0"] % 5 + 1)) == "unchecked"
    assert basis(rows.assign(id=range(79, -1, -1))) == other  # the same ids, with others' answers


def test_a_model_file_of_format_1_is_still_known_in_sample(tmp_path):
    cohort, couples = planted(9)
    model = tm.train(cohort, couples, "baseline")
    del model.settings["trained"]["seal"]
    model.settings["trained"]["fingerprints"] = [blake2b(b"m3", digest_size=6).hexdigest()]
    model.save(path := tmp_path / "model.toml")
    path.write_text(path.read_text().replace("format = 2", "format = 1"))
    assert Run.of(cohort).read_protocol(couples, path, {}).contenders[0].seen == 1


def test_learners_with_nothing_to_learn_are_left_out_unless_asked_for(caplog):
    rows, tables, couples = planted_rows(12)
    config = {"question": tables, "rule": [{"kind": "same", "attribute": "home"}]}
    cohort = tm.read_cohort(rows.assign(home=rows["id"].str[1:]), config=config)
    result = tm.evaluate(cohort, couples, **RANKS_ONLY)
    assert list(result.table.index) == ["baseline", "pam", "kernel", "merged", "chance"]
    assert set(result.summary["not_judged"]) == set(ALL_LEARNERS)
    assert "nothing to learn from" in caplog.text and "is not judged" in tm.evaluation_html(result)
    with pytest.raises(tm.InputError, match="soft-gated: There is nothing to learn from"):
        tm.evaluate(cohort, couples, ["pam", "soft-gated"], **RANKS_ONLY)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    rows, couples = Recipe(people=160, couples=0.8).part(0)
    return read_synthetic(rows, tmp_path_factory.mktemp("q"), rule=[SEEKS]), couples


def test_the_analyses_agree_with_plain_runs(survey):
    cohort, couples = survey
    result = tm.evaluate(cohort, couples, ["baseline", "soft-gated"], solvers="greedy", **{
        "folds": 2, "resamples": 100, "l1": 0.01, "acceptability": True})  # fmt: skip
    matching, row = tm.match(cohort), result.matchings.iloc[0]
    known = {*map(frozenset, couples.to_numpy()[:, 1:])}
    recovered = known & {*map(frozenset, matching.pairs[["a", "b"]].to_numpy())}
    assert (row["couples_recovered"], row["blocking_pairs"]) == (len(recovered), 0)
    assert (row["match_rate"], row["total_weight"]) == (matching.match_rate, matching.total_weight)
    assert result.matchings["couples"].tolist() == [64, 64]

    ablated = result.ablations.query("metric == 'mrr'").set_index(["setting", "choice"])["value"]
    for case, options in {
        ("variant", "symm_c60_n25_mean"): {"model": "symm_c60_n25_mean"},
        ("domains", "without Values"): {"model": "baseline", "domains": {"Values": 0}},
        ("priority_boost", "3"): {"model": "baseline", "priority_boost": 3},
        ("min_overlap", "44"): {"model": "baseline", "min_overlap": 44},
    }.items():
        plain = tm.evaluate(cohort, couples, **options, **RANKS_ONLY).table["mrr"].iloc[0]
        assert ablated[case] == pytest.approx(plain) != ablated["none", "as given"]

    ends = (cohort.ids.get_indexer(couples[f"partner_{end}_id"]) for end in "ab")
    plain = tm.score_matrix(cohort, baseline={"mean": "arithmetic", "penalty": 0}, min_overlap=1)
    total = result.contributions.query("model == 'baseline'")["couples"].sum()
    assert 100 * total == pytest.approx(plain.to_numpy()[tuple(ends)].mean(), rel=1e-5)

    bands = result.failures.query("model == 'baseline' and factor == 'strictness'")
    overall = result.table.loc["baseline", "hit@10"]
    assert np.average(bands["hit@10"], weights=bands["people"]) == pytest.approx(overall)
    by_score = result.calibration.query("by == 'score'")
    assert set(by_score["model"]) == {"soft-gated"}
    assert (
        by_score["error"].iloc[0] > by_score["error"].iloc[-1] > 0.5 * by_score["correlation"].max()
    )


def test_a_large_cohort_is_sampled_and_says_so(survey, caplog):
    result = tm.evaluate(*survey, "baseline", sample=30, most_people=80, solvers="greedy")
    assert "sample of 30 of the 64 couples" in caplog.text and "sample of 80 people" in caplog.text
    assert result.matchings[["people", "couples", "blocking_pairs"]].values.tolist() == [
        [80, 20, 0]
    ]
    assert result.matchings["couples_recovered"].item() > 2
    assert "a sample of 64" in tm.evaluation_html(result)


def test_factors_are_evaluated_without_the_questionnaire_analyses():
    cohort = tm.read_cohort(LikesRecipe(people=60).true_factors())
    result = tm.evaluate(cohort, tm.match(cohort).pairs, solvers="greedy")
    assert result.table.loc["factors", "auc"] > 0.7
    assert result.matchings["couples_recovered"].item() == 60
    assert result.ablations.empty and "Ablations" not in tm.evaluation_html(result)


def test_the_command_writes_aggregates_alone(cli, tmp_path):
    cli("synth", "cohort", "-n", 120, "--couples", 0.5, "--out", tmp_path)
    questions = tmp_path / "questions.json"
    questions.write_text(questions.read_text().replace('"Plans"', '"<b>Plans"'))
    files = "--config", tmp_path / "tigermatch.toml", "--couples", tmp_path / "couples.csv"
    chosen = "--model", "baseline", "--model", "learned-baseline", "--solver", "greedy"
    result = cli("evaluate", tmp_path / "export.csv", *files, *chosen, "--out", tmp_path / "e")
    assert result.status == 0 and "median_rank" in result.out
    metrics = pd.read_csv(tmp_path / "e" / "metrics.csv")
    assert list(metrics) == ["model", "metric", "value", "low", "high"]
    assert list(metrics["model"].unique()) == ["baseline", "learned-baseline", "chance"]
    assert metrics["value"].between(metrics["low"], metrics["high"]).all()
    texts = {path.name: path.read_text() for path in (tmp_path / "e").iterdir()}
    assert json.loads(texts["summary.json"])["couples"] == 30
    assert (
        "&lt;b&gt;Plans" in texts["evaluation.html"] and "<b>Plans" not in texts["evaluation.html"]
    )
    for name in pd.read_csv(tmp_path / "export.csv")["participantId"]:
        assert not any(name in text for text in texts.values())


@pytest.mark.parametrize(
    "text",
    [
        "m0,f0\nm1,f1\n",
        "Husband;Wife\nm0;f0\n\nM1 ;f1\n",
        "couple_id,partner_a_id,partner_b_id\n1,m0,f0\n2,m1,f1\n3,f0,m0\n",
    ],
)
def test_couples_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "c.csv").write_text(text)
    assert read_couples(tmp_path / "c.csv", planted(9)[0].people, None).tolist() == [
        [0, 9],
        [1, 10],
    ]


@pytest.mark.parametrize(("header", "couples"), [("a,b", [[2, 3]]), ("A,B", [[0, 1], [2, 3]])])
def test_a_header_is_not_taken_for_a_couple(tmp_path, header, couples):
    (path := tmp_path / "c.csv").write_text(f"{header}\nC,D\n")
    assert read_couples(path, People(pd.Index([*"ABCD"])), None).tolist() == couples


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nm0,f0\nm1,f99\n", "row 3, column 'b': 'f99' is an unknown id"),
        ("m0,f99\nm1,f1\n", "row 1.*'f99' is an unknown id"),
        ("a,b\nm0,f0\nm1,\n", "row 3.*blank"),
        ("a,b\nm0,f0\nm1,f1\nm2,f0\n", "row 4.*'f0' is in two couples, here and in row 2"),
        ("a,b\nm0,f0\nm1,m1\n", "their own partner"),
        ("a,b\nm0,f0\nm1,m2\n", "Too few couples to evaluate: there are 1"),
        ("a,b\nm0,f0\nm1,f1\nm2,f2\n", r"too few couples \(3\) for 5 folds"),
    ],
)
def test_bad_couples_are_refused(tmp_path, text, message):
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises(tm.InputError, match=message):
        tm.evaluate(planted(9)[0], tmp_path / "c.csv", "soft-gated")


@pytest.mark.parametrize("wrong", [5, [None], {"a": None}, np.zeros(3), len])
def test_a_wrong_argument_is_bad_input(wrong):
    cohort, couples = planted(9)
    for call, arguments in itertools.product(
        (tm.train, tm.evaluate), ([None], [wrong], [couples, wrong])
    ):
        with pytest.raises(tm.InputError):
            call(cohort, *arguments)
    with pytest.raises(tm.InputError):
        tm.evaluation_html(wrong)
