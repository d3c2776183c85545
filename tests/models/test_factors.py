"""Factors as evidence: scores, lists, rules, and the outputs of a cohort with no questionnaire."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import rankdata

import tigermatch as tm
from tigermatch.data.factors import Decisions
from tigermatch.kernels.order import Hits, Side, Thresholds
from tigermatch.models.factors import Factored, FactorSettings, with_rank_product
from tigermatch.rules.exclusions import PairSet
from tigermatch.run import Run
from tigermatch.runtime.executor import Executor
from tigermatch.synth.likes import LikesRecipe, people_table

FUSIONS = {
    "product": lambda p, q, w, v: p * q,
    "harmonic": lambda p, q, w, v: 2 * p * q / (p + q + 1e-300),
    "arithmetic": lambda p, q, w, v: (p + q) / 2,
    "geometric": lambda p, q, w, v: np.sqrt(p * q),
    "weighted": lambda p, q, w, v: (w * p + v * q) / (w + v),
    "uninorm": lambda p, q, w, v: p * q / (p * q + (1 - p) * (1 - q) + 1e-300),
}


def market(people=30, others=23, factors=7):
    truth = LikesRecipe(people=people, others=others, factors=factors).true_factors()
    weight = np.random.default_rng(0).uniform(0.5, 2, people + others).astype(np.float32)
    return replace(truth, weight=weight)


def with_decisions(factors, share):
    random, side = np.random.default_rng(1), factors.sides.side
    a, b = np.nonzero((random.random((len(side),) * 2) < share) & (side[:, None] != side))
    liked = random.random(len(a)) < 0.7
    return replace(factors, decisions=Decisions(a.astype(np.int32), b.astype(np.int32), liked))


def words(factors):
    """[x, y]: 1 for a like, -1 for a pass, 0 for no answer."""
    said, (a, b, liked) = np.zeros((len(factors.ids),) * 2, int), factors.decisions
    said[a, b] = 2 * liked - 1
    return said


@pytest.mark.parametrize("link", ["logistic", "linear"])
@pytest.mark.parametrize("fusion", FUSIONS)
def test_each_fusion_is_its_formula_and_the_same_bit_for_bit_everywhere(fusion, link):
    factors = market(50, 43, 400)  # so many factors that a block takes several panels
    scorer = Factored(factors, FactorSettings(fusion=fusion, link=link))
    dots = factors.taste.astype(float) @ factors.appeal.T
    p = expit(dots) if link == "logistic" else dots.clip(0, 1)
    everyone = np.arange(93, dtype=np.int32)
    block = scorer.block(everyone, everyone)
    expected = FUSIONS[fusion](p, p.T, factors.weight[:, None], factors.weight)
    assert block == pytest.approx(expected, abs=2e-4)
    assert (block == block.T).all()
    assert (block.ravel() == scorer.pairs(everyone.repeat(93), np.tile(everyone, 93))).all()
    assert (block[::-7, 3:8] == scorer.block(everyone[::-7], everyone[3:8])).all()
    assert scorer.directional().block(everyone, everyone) == pytest.approx(p, abs=1e-5)
    assert scorer.chances().block(everyone, everyone) == pytest.approx((p + p.T) / 2, abs=1e-5)
    assert (
        scorer.block(everyone[:0], everyone).shape == scorer.block(everyone, everyone[:0]).T.shape
    )


@pytest.mark.parametrize(("exact", "error"), [(200, 1e-6), (5, 0.041)])
def test_the_inverse_rank_product_counts_eligible_candidates(exact, error, caplog):
    factors = with_decisions(market(200, 150), 0.02)
    cohort, everyone = tm.read_cohort(factors), np.arange(350, dtype=np.int32)
    said, side = words(factors), factors.sides.side
    eligible = (side[:, None] != side) & (np.minimum(said, said.T) >= 0) & (said + said.T < 2)
    p = Factored(factors, FactorSettings()).directional().block(everyone, everyone)
    ranks = rankdata(np.where(eligible, -p, 1), "min", axis=1)
    options = {"factors": {"fusion": "inverse-rank", "exact_ranks": exact}}
    scores = tm.score_matrix(cohort, **options).to_numpy()
    assert scores[eligible] == pytest.approx(1 / (ranks * ranks.T)[eligible], rel=error)
    assert ("estimated" in caplog.text) == (exact == 5)
    scorer = with_rank_product(Executor(), cohort.pool(cohort.scoring({})), exact).pool.scorer
    assert (scorer.pairs(*np.nonzero(eligible)) == scores[eligible]).all()


@pytest.mark.parametrize("block", [None, 7])
@pytest.mark.parametrize("leave_out", ["answered", "passed", "nobody"])
def test_lists_leave_out_whom_their_owner_answered_and_are_never_padded(leave_out, block):
    factors = with_decisions(market(), 0.6)
    cohort = tm.read_cohort(factors, config={"factors": {"leave_out": leave_out}})
    said, side = words(factors), factors.sides.side
    no_pass = np.minimum(said, said.T) >= 0
    shown = {"answered": no_pass & (said == 0), "passed": no_pass, "nobody": True}[leave_out]
    scores = tm.score_matrix(cohort).where(shown & (side[:, None] != side))
    run = Run.of(cohort, Executor(block=block))
    lists = run.recommend_as_frame(run.read_list_request(8))
    for name, row in scores.iterrows():
        own = lists[lists["id"] == name]
        assert own["candidate"].tolist() == row.dropna().nlargest(8).index.tolist()
    assert (lists.groupby("id").size().min() < 8) == (leave_out == "answered")


def test_a_match_may_follow_an_unanswered_like_but_no_pass_and_no_two_likes():
    factors = with_decisions(market(), 0.6)
    cohort, said = tm.read_cohort(factors), words(factors)
    matching = tm.match(cohort)
    a, b = (factors.ids.get_indexer(matching.pairs[end]) for end in "ab")
    assert set(zip(said[a, b], said[b, a], strict=True)) == {(0, 0), (0, 1), (1, 0)}
    assert matching.stable
    assert tm.match(cohort, preferences="directional", solver="da").stable


def test_a_set_of_pairs_holds_just_those():
    a, b = np.random.default_rng(0).integers(9, size=(2, 40))
    x, y = np.indices((12, 12)).reshape(2, -1)
    held = PairSet(a, b).holds(x, y)
    assert set(zip(x[held], y[held], strict=True)) == set(zip(a, b, strict=True))
    assert not PairSet(np.array([-1, 2]), np.array([3, -1])).holds(x, y).any()
    assert not PairSet(a[:0], b[:0]).holds(x, y).any()


def test_people_give_sides_capacities_activity_and_priors(caplog):
    factors = market()
    people = people_table(factors).iloc[1:].assign(active="yes", capacity=1)
    people.loc[1, "active"], people.loc[2, "capacity"] = "no", 3
    people.loc[99] = "new", "y", "yes", 1
    cohort = tm.read_cohort(factors, people=people)
    assert "1 of 53 people, such as 'new', have no factors" in caplog.text
    assert "take no part: 1" in caplog.text
    assert cohort.evidence.taste[-1] == pytest.approx(factors.taste[30:].mean(axis=0), abs=1e-6)
    lists = tm.recommend(cohort, 60)
    assert {"x1", "x2"}.isdisjoint(lists[["id", "candidate"]].to_numpy().ravel())
    assert sorted(lists.query("id == 'new'")["candidate"]) == sorted(factors.ids[2:30])
    assert cohort.plan.capacity[cohort.ids.get_loc("x3")] == 3
    unsided = tm.check(tm.read_cohort(factors, people=people.drop(columns="side")))
    reasons = unsided.set_index("id")["reason"]
    assert (reasons["new"], reasons["x2"]) == ("their side is unknown", "they are not active")
    assert unsided["candidates"].max() == 28


def test_a_side_column_divides_even_if_the_report_groups_by_it():
    own = tm.own_factors(np.full((4, 1), 0.5), np.full((4, 1), 0.5), list("abcd"))
    people = pd.DataFrame({"id": list("abcd"), "side": list("xxyy")})
    lists = tm.recommend(tm.read_cohort(own, config={"group_by": "side"}, people=people))
    assert set(lists.query("id == 'a'")["candidate"]) == {"c", "d"}


def test_frames_of_factors_align_even_under_other_ids():
    frame = pd.DataFrame([[0.1], [0.2]])
    own = tm.own_factors(frame, frame[::-1], ["a", "b"])
    assert (own.taste == own.appeal).all()
    with pytest.raises(tm.InputError, match="taste is not a matrix"):
        tm.own_factors([[1, 2], [1]], np.ones((2, 2)))


@pytest.mark.parametrize("wrong", [1, None, "x", (1, 2), [[1, 2], [3]], np.zeros((2, 2, 2))])
def test_own_factors_name_a_wrong_argument(wrong):
    good = {"taste": np.ones((2, 3)), "appeal": np.ones((2, 3))}
    changes = [{"taste": wrong}, {"appeal": wrong}, {"taste": wrong, "appeal": wrong}]
    if wrong is not None and not isinstance(wrong, tuple):
        changes += [{"ids": wrong}, {"sides": wrong}]
    for change in changes:
        with pytest.raises(tm.InputError, match="own_factors"):
            tm.own_factors(**good | change)


def test_own_factors_agree_as_arrays_frames_tables_and_files(tmp_path):
    random = np.random.default_rng(0)
    taste, appeal = random.random((2, 9, 3)).astype(np.float32) / 2
    ids, sides = [f"é{k}" for k in range(9)], ["a"] * 4 + ["b"] * 5
    frames = [pd.DataFrame(part, ids, [1, 2, 3]) for part in (taste, appeal)]
    table = pd.concat([frames[0].add_prefix("taste_"), frames[1].add_prefix("Appeal ")], axis=1)
    table = table.assign(side=sides).rename_axis("id")
    table.to_csv(tmp_path / "own.csv", sep=";", decimal=",")
    np.savez(tmp_path / "own.npz", ids=ids, taste=taste, appeal=appeal, side=[1] * 4 + [2] * 5)
    tm.own_factors(taste, appeal, ids, sides=sides).save(tmp_path / "saved.npz")
    assert (tmp_path / "saved.npz").stat().st_mode & 0o777 == 0o600
    sources = [
        tm.own_factors(frames[0], frames[1][::-1], sides=sides),
        tm.own_factors(*((part[:4], part[4:]) for part in frames)),
        tm.own_factors((taste[:4], taste[4:]), (appeal[:4], appeal[4:]), ids),
        table,
        *(tmp_path / name for name in ("own.csv", "own.npz", "saved.npz")),
    ]
    first, *others = (tm.recommend(tm.read_cohort(s, model="factors")) for s in sources)
    assert all(map(first.equals, others))
    p = taste @ appeal.T
    assert len(first) == 40
    assert first["score"][0] == pytest.approx((p * p.T)[0, 4:].max())


ONES = np.ones((3, 2))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"taste": [[1, 2], [3, np.nan], [0, 0]]}, "factor 2 of the taste of 'b' is nan"),
        ({"appeal": ONES * np.inf}, "people affected: 3"),
        ({"appeal": ONES[:2]}, r"shape \(2, 2\)"),
        ({"appeal": ONES[:, :1]}, "taste has 2 factors and appeal 1"),
        ({"ids": ["a", "b", "a"]}, "'a' comes twice"),
        ({"ids": np.array(["a", "b", "c"], object)}, "dtype=str"),
        ({"side": [1, 2, 3]}, "side must be 3 numbers"),
        ({"side": [1, 2, 0]}, "side 0"),
        ({"sides": [1, 2, 1]}, "unknown arrays 'sides'"),
        ({"sender": [0], "receiver": [3]}, "receiver must be"),
        ({"format": 2}, "Update tigermatch"),
    ],
)
def test_bad_factors_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "f.npz", **{"ids": list("abc"), "taste": ONES, "appeal": ONES} | arrays)
    with pytest.raises(tm.InputError, match=message):
        tm.read_cohort(tmp_path / "f.npz")


def test_settings_that_would_be_ignored_are_refused(triads):
    with pytest.raises(tm.InputError, match="would be ignored"):
        tm.read_cohort(triads / "export.csv", triads / "questions.json", people="people.csv")
    with pytest.raises(tm.InputError, match="--people FILE"):
        tm.read_cohort(market(), config={"rule": [{"kind": "same", "attribute": "city"}]})
    with pytest.raises(tm.InputError, match="read_cohort's config"):
        tm.recommend(tm.read_cohort(market()), factors={"leave_out": "nobody"})
    with pytest.raises(tm.InputError, match="Choose factors"):
        tm.recommend(tm.read_cohort(market()), model="pam")


def test_the_commands_on_a_cohort_of_factors(cli, tmp_path):
    made, fitted, out = (tmp_path / name for name in ("made", "fitted", "out"))
    assert cli("synth", "likes", "-n", 40, "--decisions", 8, "--out", made).status == 0
    assert "AUC" in cli("factorize", made / "likes.csv", "--out", fitted).err
    people = pd.read_csv(made / "people.csv").assign(address=lambda p: p["id"] + "@example.org")
    people.assign(quiet=people.index < 3).to_csv(tmp_path / "people.csv", index=False)
    config = tmp_path / "round.toml"
    config.write_text('people = "people.csv"\n[mail]\ncontact = "address"\nopt_out = "quiet"\n')
    for command in ("recommend", "check", "match"):
        assert cli(command, fitted, "--config", config, "--out", out).status == 0
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["model"], summary["blocking_pairs"]) == ("factors", 0)
    mail = pd.read_csv(out / "mail.csv")
    assert mail.columns[-3:].tolist() == ["partner_address", "percentile", "why"]
    mail = mail[mail["status"] == "matched"]
    assert mail["percentile"].isna().tolist() == (mail["partner"] == "withheld").tolist()
    page = (out / "report.html").read_text()
    assert "The sides rule on side" in page
    assert "veto" not in page
    passed = pd.read_csv(made / "likes.csv").query("outcome == 'pass'").iloc[0]
    text = cli("explain", fitted, passed["from"], passed["to"]).out
    assert "- a pass" in text
    assert "the chance that B likes A" in text
    assert "needs a questionnaire" in cli("tensors", fitted, "--out", out).err


@pytest.mark.parametrize("fusion", ["weighted", "inverse-rank"])
def test_an_explanation_leads_to_the_score(fusion):
    steps = tm.explain(tm.read_cohort(market()), "x1", "y2", factors={"fusion": fusion}).steps
    p, q, *between, score = (value for _, value in steps)
    made = 1 / np.prod(between) if fusion != "weighted" else between[0] * (p - q) + q
    assert score == pytest.approx(made, rel=1e-5)


@pytest.mark.parametrize("link", ["logistic", "linear"])
@pytest.mark.parametrize("fusion", ["product", "harmonic", "geometric"])
@pytest.mark.parametrize("stretch", [0.3, 1, 40])
def test_the_screen_keeps_every_pair_that_reaches_a_threshold(fusion, link, stretch):
    factors = market(91, 533, 33)
    scorer = Factored(
        replace(factors, taste=factors.taste * stretch), FactorSettings(fusion=fusion, link=link)
    )
    people = np.split(np.arange(624, dtype=np.int32), [91])
    scores, screen = scorer.block(*people), scorer.screen(False)
    thresholds = np.sort(scores)[:, -3].copy(), np.sort(scores, axis=0)[-1].copy()
    thresholds[0][:3] = np.inf, -np.inf, 1e-20
    sides = [
        Side(p, None, Thresholds(threshold, None))
        for p, threshold in zip(people, thresholds, strict=True)
    ]
    panels, reached = (
        list(map(screen.panel, people)),
        (scores >= thresholds[0][:, None], scores >= thresholds[1]),
    )
    for both, wanted in ((True, np.all(reached, axis=0)), (False, np.any(reached, axis=0))):
        hits, survived = Hits.room(scores.size + 512), np.zeros(scores.shape, bool)
        count = screen.survivors(*sides, *panels, both, hits)
        survived[hits.row[:count], hits.col[:count]] = True
        assert survived.sum() == count
        assert survived[wanted].all()
    assert screen.survivors(*sides, *panels, False, Hits.room(600)) == -1
    assert count < 0.15 * scores.size or (link, stretch) != ("logistic", 1)
