"""`recommend --balance` on cohorts, against the equilibrium of their whole matrix."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from surveys import SEEKS, read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.data.factors import Decisions
from tigermatch.market import problem
from tigermatch.market.exposure import gini
from tigermatch.rules.exclusions import Exclusions
from tigermatch.run import Run
from tigermatch.runtime import checkpoints
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Threads
from tigermatch.sweep import driver, tiles
from tigermatch.sweep.rule import Rule
from tigermatch.synth.likes import LikesRecipe


def eligible_pairs(cohort, **options):
    pool = cohort.pool(cohort.scoring(options))
    a, b = np.indices((len(cohort), len(cohort)), np.int32).reshape(2, -1)
    scores = tm.score_matrix(cohort, **options).to_numpy()
    return scores, pool.allows(a, b).reshape(scores.shape) & (scores > pool.min_score)


def chances(factors):
    return 1 / (1 + np.exp(-factors.taste.astype(float) @ factors.appeal.T))


def assert_ranked_by(table, cohort, dense, k):
    a, b = (cohort.ids.get_indexer(table[end]) for end in ("id", "candidate"))
    best = -np.sort(-dense.mu, axis=1)[:, :k]
    np.testing.assert_allclose(table["score"], best[best > 0], rtol=3e-5)
    np.testing.assert_allclose(table["score"], dense.mu[a, b], rtol=3e-5)
    np.testing.assert_allclose(table["transfer"], dense.transfers[a, b], atol=1e-4)


@pytest.fixture
def factors():
    return LikesRecipe(people=120, others=90).true_factors()


@pytest.fixture
def survey(tmp_path):
    rows = synthetic_rows(300, "popular")
    rows = rows.assign(places=np.arange(300) % 4, height=np.linspace(150, 200, 300))
    (blocked := tmp_path / "blocked.csv").write_text(
        pd.DataFrame({"a": rows.iloc[:200, 0], "b": rows.iloc[100:, 0].array}).to_csv(index=False)
    )
    rules = [SEEKS, {"kind": "within", "attribute": "height", "gap": 25}]
    return read_synthetic(rows, tmp_path, rule=rules, capacity="places", exclude=blocked)


@pytest.mark.parametrize(("block", "tile"), [(None, 1024), (100, 64)])
def test_a_questionnaire_is_ranked_by_its_standardised_scores(survey, monkeypatch, block, tile):
    monkeypatch.setattr(tiles, "TILE", tile)
    monkeypatch.setattr(tiles, "FIRST_TILE", tile)
    scores, eligible = eligible_pairs(survey, min_score=40)
    z = (scores - scores[eligible].mean()) / scores[eligible].std()
    dense = tm.equilibrium(z, None, 0.7, survey.plan.capacity, eligible=eligible)
    run = Run.of(survey, Executor(block=block), min_score=40, balance={"on": True, "beta": 0.7})
    found = run.recommend(run.read_list_request(5))
    assert_ranked_by(table := found.table.frame(run.executor), survey, dense, 5)
    a, b = (survey.ids.get_indexer(table[end]) for end in ("id", "candidate"))
    assert np.array_equal(table["model_score"], scores[a, b])
    single = dense.single_x[survey.ids.get_indexer(found.equilibrium.ids)]
    np.testing.assert_allclose(found.equilibrium.single, single, rtol=1e-4)
    assert "their capacity is 0" in set(run.why_no_list(found)["reason"])


def test_each_rule_strikes_what_it_forbids(survey):
    people = np.random.default_rng(0).permutation(300).astype(np.int32)
    rows, cols = people[:170], people[120:]
    for rule in [*survey.pool(survey.config).rules, Exclusions(np.empty((0, 2), np.int32))]:
        quick, plain = np.ones((2, 192, 192), np.float32)
        rule.strike(rows, cols, quick)
        plain[:170, :180][~Rule.table(rule, rows, cols)] = np.nan
        np.testing.assert_array_equal(quick[:170, :180], plain[:170, :180])


@pytest.mark.parametrize("least", [None, 0.05])
def test_factors_are_ranked_by_the_mean_of_their_chances(factors, least):
    cohort = tm.read_cohort(factors)
    p, eligible = chances(factors), eligible_pairs(cohort, min_score=least)[1]
    table = tm.recommend(cohort, 4, balance=True, min_score=least)
    beta = table.attrs["equilibrium"]["beta"]
    assert beta == round((p + p.T)[eligible].std() / 10, 2)
    assert_ranked_by(table, cohort, tm.equilibrium(p, beta=beta, eligible=eligible), 4)


def test_any_fusion_of_the_same_chances_has_the_same_equilibrium(factors):
    cohort = tm.read_cohort(factors)
    ranks = tm.equilibrium(cohort, factors={"fusion": "inverse-rank"})
    np.testing.assert_allclose(ranks.log_u, tm.equilibrium(cohort).log_u, atol=1e-6)


def test_an_unanswered_like_leaves_only_its_senders_list(factors):
    answers = Decisions(np.int32([0, 1]), np.int32([120, 121]), np.array([True, False]))
    cohort = tm.read_cohort(replace(factors, decisions=answers))
    table = tm.recommend(cohort, 200, balance=True)
    listed = set(zip(table["id"], table["candidate"], strict=True))
    assert listed & {("x1", "y1"), ("y1", "x1"), ("x2", "y2"), ("y2", "x2")} == {("y1", "x1")}


def test_exposure_is_that_of_the_lists(factors):
    cohort = tm.read_cohort(factors)
    lists = {"before": tm.recommend(cohort, 5), "after": tm.recommend(cohort, 5, balance=True)}
    report = lists["after"].attrs["exposure"]
    for when, table in lists.items():
        shown = table["candidate"].value_counts().reindex(cohort.ids, fill_value=0)
        differences = np.abs(shown.to_numpy()[:, None] - shown.to_numpy()).mean()
        assert report[when]["gini"] == pytest.approx(differences / (2 * shown.mean()))
        assert report[when]["most_shown_lists"] == shown[report[when]["most_shown"]] == shown.max()
        assert report[when]["never_shown"] == (shown == 0).mean()
    assert report["after"]["gini"] < report["before"]["gini"] - 0.1
    assert gini(np.zeros(3)) == 0


def test_only_crowded_lists_point_to_balancing(caplog):
    for popularity, others, advised in ((0, 400, False), (0, 8, False), (3, 400, True)):
        recipe = LikesRecipe(people=400, others=others, popularity=popularity)
        tm.recommend(tm.read_cohort(recipe.true_factors()), 5)
        assert ("--balance" in caplog.text) == advised


def test_the_default_evens_out_a_questionnaire(tmp_path):
    cohort = read_synthetic(synthetic_rows(600), tmp_path, rule=[SEEKS])
    before, after = tm.recommend(cohort, balance=True).attrs["exposure"].values()
    assert after["gini"] < before["gini"] / 2
    assert after["most_shown_lists"] < before["most_shown_lists"] / 2


@pytest.mark.parametrize("level", [1, 0.02])
def test_the_default_evens_out_chances_that_differ_little(level):
    random = np.random.default_rng(0)
    appeal = np.column_stack([random.uniform(0.2, 0.6, 400), random.normal(0, 0.1, (400, 4))])
    taste = level * np.column_stack([np.ones(400), random.normal(0, 0.1, (400, 4))])
    cohort = tm.read_cohort(tm.own_factors(taste, appeal, [f"p{n}" for n in range(400)]))
    before, after = tm.recommend(cohort, balance=True).attrs["exposure"].values()
    assert before["gini"] > 0.85 and after["gini"] < 0.6


def test_neither_threads_nor_the_order_of_rows_moves_a_bit(factors):
    def solved(order, threads):
        cohort = tm.read_cohort(factors.of(factors.ids[order], order))
        run = Run.of(cohort, Executor(Threads(threads), block=50))
        return run.equilibrium().record.potentials(factors.ids)

    assert np.array_equal(solved(np.arange(210), 1), solved(np.arange(210)[::-1], 3))


@pytest.mark.parametrize("kind", ["survey", "likes"])
def test_a_sketch_saves_sweeps_and_changes_no_list(survey, factors, monkeypatch, kind):
    every = np.arange(90, dtype=np.int32)
    liked = replace(factors, decisions=Decisions(every, every + 120, every % 3 > 0))
    cohort = survey if kind == "survey" else tm.read_cohort(liked)
    plain = tm.recommend(cohort, 3, balance={"tolerance": 1e-10})
    monkeypatch.setattr(problem, "_FEWEST_SKETCHED", 0)
    sketched = tm.recommend(cohort, 3, balance={"tolerance": 1e-10})
    pd.testing.assert_frame_equal(sketched, plain, rtol=1e-5, atol=1e-6)
    assert sketched.attrs["equilibrium"]["sweeps"] < plain.attrs["equilibrium"]["sweeps"]
    market = Run.of(cohort).equilibrium()
    assert np.median(market.pool_for_lists(3).cached.lists.length) == 3


def test_kept_scores_change_only_the_work(factors, monkeypatch):
    def solved(keep_mb):
        scored.clear()
        balance = {"beta": 0.1, "keep_mb": keep_mb}
        return Run.of(cohort, Executor(block=60), balance=balance).equilibrium().record

    cohort, scored, score = tm.read_cohort(factors), [], tiles.eligible_tile
    monkeypatch.setattr(tiles, "eligible_tile", lambda *tile: scored.append(1) or score(*tile))
    kept, once = solved(1), len(scored)
    assert np.array_equal(solved(0).log_u, kept.log_u) and len(scored) == once * kept.sweeps


def test_a_saved_equilibrium_serves_lists_and_starts_the_next_run(factors, tmp_path, caplog):
    cohort, path = tm.read_cohort(factors), tmp_path / "saved.npz"
    tm.equilibrium(cohort).save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    whole = tm.recommend(cohort, balance=True)
    served = tm.recommend(cohort, only=["y3", "x7", "nobody"], equilibrium=path)
    assert served.equals(whole[whole["id"].isin(["x7", "y3"])].reset_index(drop=True))
    assert served.attrs["equilibrium"]["sweeps"] == 0 and "unknown ids: 1" in caplog.text
    assert tm.equilibrium(cohort, start=path).sweeps == 1

    yesterday = tm.read_cohort(factors.of(factors.ids[1:], np.arange(1, 210)))
    earlier, cold = tm.equilibrium(yesterday, beta=0.02), tm.equilibrium(cohort, beta=0.02)
    warm = tm.equilibrium(cohort, beta=0.02, start=earlier)
    assert warm.sweeps < cold.sweeps
    assert tm.equilibrium(cohort, start=earlier).beta == 0.04 and "afresh" in caplog.text
    np.testing.assert_allclose(warm.log_u, cold.log_u, atol=1e-3)
    newcomer = tm.recommend(cohort, only=["x1"], equilibrium=tm.equilibrium(yesterday, beta=1))
    whole = tm.recommend(cohort, balance={"beta": 1})
    assert newcomer.attrs["equilibrium"]["newcomers"] == 1
    np.testing.assert_allclose(newcomer["score"], whole["score"][:10], rtol=0.02)


def test_a_stale_or_foreign_equilibrium_is_not_passed_off(factors, tmp_path, caplog):
    saved = tm.equilibrium(tm.read_cohort(factors), beta=1)
    halved = tm.read_cohort(factors.of(factors.ids[:160], np.arange(160)))
    assert not tm.recommend(halved, only=["x1"], equilibrium=saved).attrs["equilibrium"][
        "converged"
    ]
    assert "renew" in caplog.text
    with pytest.raises(tm.InputError, match="at beta 1"):
        tm.recommend(halved, only=["x1"], equilibrium=saved, balance={"beta": 2})
    factors.save(path := tmp_path / "other.npz")
    with pytest.raises(tm.InputError, match="not a saved equilibrium"):
        tm.recommend(halved, equilibrium=path)
    np.savez(path, format=2)
    with pytest.raises(tm.InputError, match="Update tigermatch"):
        tm.recommend(halved, equilibrium=path)
    with pytest.raises(tm.InputError, match="is for `recommend`"):
        tm.match(halved, balance=True)


def test_the_command_day_after_day(cli, factors, tmp_path):
    factors.save(source := tmp_path / "factors.npz")
    out, chosen = tmp_path / "run", tmp_path / "chosen.csv"
    first = cli("recommend", source, "--balance", "--out", out)
    assert first.status == 0 and "Gini" in first.err and "converged" in first.err
    assert len(pd.read_csv(out / "single_chances.csv")) == 210
    assert cli("recommend", source, "--equilibrium", out, "--out", out).status == 0
    summary = json.loads((out / "summary.json").read_text())
    assert summary["equilibrium"]["sweeps"] == 1 and "gini" in summary["exposure"]["after"]

    assert "holds no saved" in cli("recommend", source, "--equilibrium", tmp_path, "--out", out).err
    chosen.write_text("x2\ny5\n")
    serve = "recommend", source, "--equilibrium", out, "--only", chosen, "--out"
    assert "would be overwritten" in cli(*serve, out).err
    assert cli(*serve, tmp_path / "few").status == 0
    assert set(pd.read_csv(tmp_path / "few" / "recommendations.csv")["id"]) == {"x2", "y5"}

    (config := tmp_path / "short.toml").write_text("[balance]\non = true\nmax_sweeps = 1\n")
    assert "NOT converge" in cli("recommend", source, "--config", config, "--out", out).err
    assert not json.loads((out / "summary.json").read_text())["equilibrium"]["converged"]


def test_a_market_with_no_eligible_pair(factors):
    table = tm.recommend(tm.read_cohort(factors), balance=True, min_score=2)
    assert table.empty and table.attrs["equilibrium"]["converged"]


@pytest.mark.parametrize(("beta", "allowed", "heavy"), [(1, 0.04, False), (0.05, 0.3, True)])
def test_the_sampled_equilibrium_measures_its_own_error(beta, allowed, heavy):
    factors = LikesRecipe(people=1500, others=1200).true_factors()
    cohort = tm.read_cohort(factors)
    balance = {"on": True, "beta": beta, "sample": 64, "max_error": allowed, "heavy": 16}
    executor = Executor()
    prune = {"on": True, "min_people": 1000}
    market = Run.of(cohort, executor, balance=balance, prune=prune).equilibrium()
    e, found, p = market.record, market.accuracy.summary(), chances(factors)
    assert not e.exact and found["sample"] > 128 and bool(found["heavy"]) == heavy
    mu = np.exp((p + p.T)[:1500, 1500:] / (2 * beta) + e.log_u[:1500, None] + e.log_u[1500:])
    errors = np.abs(np.append(mu.sum(axis=1), mu.sum(axis=0)) + np.exp(2 * e.log_u) - 1)
    assert found["marginal_error"] <= allowed
    assert np.quantile(errors, 0.99) == pytest.approx(found["marginal_error"], rel=0.25)
    if not heavy:
        assert tm.equilibrium(cohort, prune=prune, balance={"sample": 64, "max_error": 1e-5}).exact


def test_pruning_keeps_the_temperature_and_still_samples(monkeypatch, caplog):
    monkeypatch.setattr("tigermatch.sweep.pruning._MOST_PAIRS", 1)  # so few would not be pruned
    cohort = tm.read_cohort(LikesRecipe(people=1500, others=1200).true_factors())
    prune = {"min_people": 1000}
    pruned = tm.equilibrium(cohort, balance={"sample": 640}, prune=prune)
    assert pruned.beta == tm.equilibrium(cohort, max_sweeps=1).beta < 0.1
    assert pruned.converged and not pruned.exact
    assert "saved nothing" in caplog.text and "Pruned the sweep" not in caplog.text


def test_lists_from_the_last_sweep_stay_exact_under_pruning(monkeypatch, caplog):
    monkeypatch.setattr(problem, "_FEWEST_SKETCHED", 0)
    cohort = tm.read_cohort(LikesRecipe(people=600, others=500).true_factors())
    pruned = tm.recommend(cohort, 3, balance=True, prune={"min_people": 1000})
    assert pruned.equals(tm.recommend(cohort, 3, balance=True))
    assert "pays only from" not in caplog.text


def test_a_stopped_pruned_run_carries_on_to_the_same_bytes(cli, tmp_path, monkeypatch):
    def counted(task, *args):
        if len(done) == limit:
            raise RuntimeError
        done.append(task)
        return 1.0, task(*args)

    LikesRecipe(people=1500, others=1200).true_factors().save(source := tmp_path / "factors.npz")
    (config := tmp_path / "small.toml").write_text(
        "[balance]\nbeta = 0.05\nsample = 256\nmax_error = 0.3\n[prune]\nmin_people = 1000\n"
    )
    monkeypatch.setattr(checkpoints, "_timed", counted)
    monkeypatch.setattr(driver, "_INLINE_PAIRS", 0)
    command = "recommend", source, "--balance", "--prune", "--config", config, "--threads", 1
    done, limit = [], None
    assert "of a sample" in cli(*command, "--out", tmp_path / "whole").err
    whole, done, limit = len(done), [], int(0.7 * len(done))
    with pytest.raises(RuntimeError):
        cli(*command, "--out", tmp_path / "run")
    limit = None
    assert "Carrying on" in cli(*command, "--out", tmp_path / "run").err
    assert len(done) <= whole + 5  # the lists of a finished sweep are put in order again
    for name in ("recommendations.csv", "single_chances.csv"):
        assert (tmp_path / "run" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    first, resumed = (
        json.loads((tmp_path / run / "summary.json").read_text()) for run in ("whole", "run")
    )
    assert all(first[part] == resumed[part] for part in ("equilibrium", "exposure"))


def test_plain_lists_leave_a_users_file_of_singles_alone(cli, factors, tmp_path):
    factors.save(source := tmp_path / "factors.npz")
    (own := tmp_path / "singles.csv").write_text("id\nx1\n")
    assert cli("recommend", source, "--out", tmp_path).status == 0
    assert own.read_text() == "id\nx1\n"
