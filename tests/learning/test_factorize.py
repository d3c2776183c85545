"""From a log of likes to factors: reading it, its sides, the fit and its calibration."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from scipy.special import expit
from threadpoolctl import threadpool_limits

import tigermatch as tm
from tigermatch.data.factors import Decisions
from tigermatch.io.likes.log import LogColumns, read_log
from tigermatch.learning.likes.calibration import forecast_quality, fusion_weights
from tigermatch.learning.likes.factorisation import AlsSettings, alternated
from tigermatch.learning.likes.sides import infer_sides
from tigermatch.synth.likes import LikesRecipe, people_table


def read(tmp_path, text, day_first=None, **columns):
    (tmp_path / "log.csv").write_text(text)
    ids, (a, b, liked), _ = read_log(tmp_path / "log.csv", LogColumns(**columns), None, day_first)
    return dict(zip(ids[a] + ids[b], liked.tolist(), strict=True))


def made(**values):
    recipe = LikesRecipe(**values)
    truth = recipe.true_factors()
    return truth, recipe.log(truth)


def links(a, b):
    return Decisions(a.astype(np.int32), b.astype(np.int32), np.ones(len(a), bool))


@pytest.mark.parametrize("factors", [6, 22])
def test_als_agrees_with_the_implicit_library(factors):
    from implicit.cpu import als as peer

    random = np.random.default_rng(0)
    sender, receiver = np.nonzero(random.random((60, 50)) < np.linspace(0, 0.4, 60)[:, None])
    liked = random.random(len(sender)) < 0.3 + 0.4 * ((sender + receiver) % 2)
    settings = AlsSettings(factors=factors, iterations=4)
    taste, appeal = alternated(Decisions(sender, receiver, liked), (60, 50), 30, settings)
    with threadpool_limits(1):
        model = peer.AlternatingLeastSquares(
            factors - 2, 30, iterations=4, num_threads=1, random_state=0
        )
        model.fit(csr_matrix((np.where(liked, 40.0, -40.0), (sender, receiver))), False)
    expected = model.user_factors @ model.item_factors.T
    assert expected.std() > 0.1
    np.testing.assert_allclose(taste @ appeal.T, expected, atol=2e-3)


def test_the_latest_word_counts_and_odd_rows_are_counted(tmp_path, caplog):
    rows = "a,b,Like,13/02/2025\na,b,nope,14/01/2025\nb,a,1,\nc,c,like,\nc,a,,\nb,a,yes,\n"
    assert read(tmp_path, "From,To,Outcome,Time\n" + rows) == {"ab": True, "ba": True}
    assert "to themselves are left out: 1, first row 5" in caplog.text
    assert "blank outcome are left out: 1" in caplog.text
    assert "repeat a pair: 2" in caplog.text
    assert read(tmp_path, "from,to,outcome,other\n" + rows) == {"ab": False, "ba": True}
    assert read(tmp_path, "x,y\nK@x.org,b\nk@x.org,b\n", sender="x", receiver="y") == {
        "K@x.orgb": 1
    }
    assert read(tmp_path, "source,user_id,target_id\nfeed,a,b\n") == {"ab": True}
    assert len(read(tmp_path, "from,to\nZoé,b\nzoe\u0301,b\n")) == 2
    assert "2 ids differ from another in case or typography" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("who,to\na,b\n", "no column 'from'.*--from"),
        ("from,to\na,b\n,c\n", "row 3, column 'from': the id is blank"),
        ("from,to,outcome\na,b,maybe\n", "row 2, column 'outcome': 'maybe'"),
        ("from,to,verdict\na,b,yes\nb,a,no\n", "'verdict' may tell likes from passes"),
        ("from,to,side\na,b,left\nb,a,right\n", "'side' may tell likes from passes"),
        ("from,to,outcome\na,b,pass\n", "no like"),
        ("from,to,outcome\n", "no like"),
        ("from,to,liked,time\na,b,1,soon\na,b,0,2025-01-01\n", "'soon' is not a time"),
        ("from,to,liked,time\na,b,1,01/02/2025\na,b,0,02/01/2025\n", "day_first"),
    ],
)
def test_a_bad_log_is_refused(tmp_path, text, message):
    with pytest.raises(tm.InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("half", [40, 500])
@pytest.mark.parametrize("stray", [0, 0.05])
def test_sides_are_found_in_each_part_of_a_log_despite_links_within_a_side(half, stray):
    random = np.random.default_rng(0)
    a, b = random.integers(half, size=(2, 16 * half))
    across, part = random.random(len(a)) >= stray, random.integers(2, size=len(a))
    a, b = 2 * half * part + a, 2 * half * part + b + half * across
    club = random.integers(30, size=(2, 200)) + 4 * half  # a third part, of one population
    a, b = np.append(a, club[0]), np.append(b, club[1])
    sides = infer_sides(links(a[a != b], b[a != b]), 4 * half + 31)
    expected = np.repeat([1, 2, 1, 2, 0], [half] * 4 + [31])
    expected[np.setdiff1d(np.arange(len(expected)), [a, b])] = 0
    assert (sides.side == expected).mean() >= (0.99 if stray else 1)
    assert sides.market[[0, half, 2 * half, -2, -1]].tolist() == [0, 0, 1, 2, -1]


@pytest.mark.parametrize("degree", [2, 3, 20])
def test_one_population_has_no_sides_even_where_it_falls_apart(degree):
    a, b = np.random.default_rng(0).integers(2000, size=(2, 1000 * degree))
    assert not infer_sides(links(a[a != b], b[a != b]), 2000).divide


@pytest.mark.parametrize("others", [250, 0])
def test_the_chances_are_calibrated_and_beat_the_biases(others):
    truth, log = made(people=300, others=others, decisions=100, factors=5)
    factors = tm.factorize(log)
    popularity, biases, fitted = factors.held_out["auc"]
    assert fitted > biases + 0.01 > popularity + 0.02
    place, side = factors.ids.get_indexer(truth.ids), truth.sides.side
    unseen = (side[:, None] != side) | (side == 0)
    unseen[truth.ids.get_indexer(log["from"]), truth.ids.get_indexer(log["to"])] = False
    ours = expit(factors.taste[place] @ factors.appeal[place].T)[unseen]
    true = expit(truth.taste @ truth.appeal.T)[unseen]
    assert np.corrcoef(ours, true)[0, 1] > 0.8
    # People saw the likelier of two, so the unseen are liked somewhat less than predicted.
    by_tenth = pd.Series(ours - true).groupby(pd.qcut(ours, 10), observed=True).mean()
    assert by_tenth.abs().max() < 0.1
    assert factors.held_out.eval("mean_chance - share_liked").abs().max() < 0.01


def test_neither_the_order_of_rows_nor_the_threads_change_the_factors():
    _, log = made(people=60, decisions=10)
    one, other = tm.factorize(log, threads=1), tm.factorize(log[::-1], threads=2)
    assert all((getattr(one, n) == getattr(other, n)).all() for n in ("taste", "appeal", "weight"))
    lists = tm.recommend(tm.read_cohort(one))
    assert len(lists) == 1200
    assert (lists["id"].str[0] != lists["candidate"].str[0]).all()


def test_likes_alone_one_direction_and_a_single_row_all_fit(caplog):
    _, log = made(people=100, decisions=30)
    likes = log.query("outcome == 'like'")[["from", "to"]]
    assert tm.factorize(likes).held_out["auc"].iloc[-1] > 0.6
    assert "level is assumed" in caplog.text
    for part in (log[log["from"] < "y"], likes[:1]):
        factors = tm.factorize(part)
        assert np.isfinite(factors.taste).all()
        assert len(tm.recommend(tm.read_cohort(factors)))


def test_people_join_separate_markets_and_bring_newcomers(caplog):
    truth, log = made(people=30, decisions=8)
    log = pd.concat([log, log.assign(**{end: log[end] + "b" for end in ("from", "to")})])
    apart = tm.recommend(tm.read_cohort(tm.factorize(log)), 99)
    assert "falls into 2 groups" in caplog.text
    assert (apart["id"].str.endswith("b") == apart["candidate"].str.endswith("b")).all()
    people = people_table(truth)
    people = pd.concat([people[1:], people.assign(id=people["id"] + "b")], ignore_index=True)
    people.loc[999] = "ynew", "y"
    factors = tm.factorize(log, people)
    assert "not in the table of people: 1, such as 'x1'" in caplog.text
    assert (factors.sides.side == 1 + factors.ids.str.startswith("y")).all()
    assert factors.appeal[-1] == pytest.approx(factors.appeal[60:-1].mean(axis=0), abs=1e-6)
    assert len(tm.recommend(tm.read_cohort(factors), 99).query("id == 'ynew'")) == 60


def test_a_column_of_sides_joins_the_groups_that_bear_it_out(caplog):
    # In the group c, the column has nothing to do with who answers whom.
    dates = [("a1", "a2", "f"), ("a2", "a1", "m"), ("b1", "b2", "M"), ("b2", "b1", "F")]
    dates += [("c1", "c2", "m"), ("c2", "c1", "m")]
    log = pd.DataFrame(dates, columns=["from", "to", "Gender"])
    lists = tm.recommend(tm.read_cohort(tm.factorize(log)))
    assert set(lists["id"] + lists["candidate"]) == {"a1b1", "b1a1", "a2b2", "b2a2"}
    assert "2 groups of the log have no like" in caplog.text
    alone = tm.check(tm.read_cohort(tm.factorize(log, side="")))
    assert alone["reason"].str.contains("in their own group of the log").tolist() == [True] * 6


def test_a_seeks_rule_may_cross_the_sides_of_the_log(caplog):
    truth, log = made(people=30, decisions=8)
    people = pd.DataFrame({"id": truth.ids, "gender": ["man"] * 30 + ["woman"] * 30})
    people["seeking"] = ["man"] * 2 + ["woman"] * 28 + ["man"] * 30
    config = {"rule": [{"kind": "seeks", "attribute": "gender", "wants": "seeking"}]}
    cohort = tm.read_cohort(tm.factorize(log, people, config), config=config, people=people)
    assert tm.recommend(cohort).query("id == 'x1'")["candidate"].tolist() == ["x2"]
    assert "neither direction" not in caplog.text
    tm.read_cohort(
        tm.factorize(log), config=config | {"factors": {"sides": "rules"}}, people=people
    )
    assert "neither direction" in caplog.text


def test_own_factors_take_the_answered_pairs_of_a_log(caplog):
    truth, log = made(people=20, decisions=8)
    own = tm.own_factors(truth.taste[1:], truth.appeal[1:], truth.ids[1:], link="logistic")
    joined = tm.factorize(log, own=own)
    assert "not in the factors: 1" in caplog.text
    assert joined.taste is own.taste
    assert not tm.factorize(log, own=truth, one_population=True).sides.divide
    with pytest.raises(tm.InputError, match="'iterations' would do nothing"):
        tm.factorize(log, own=own, iterations=3)
    lists = tm.recommend(tm.read_cohort(joined), 99)
    assert lists.merge(log, left_on=["id", "candidate"], right_on=["from", "to"]).empty
    assert (lists["id"].str[0] != lists["candidate"].str[0]).all()


def test_the_weights_find_the_side_whose_chance_decides():
    random = np.random.default_rng(0)
    (a, b), (p, q) = random.integers(50, size=(2, 5000)), random.random((2, 5000))
    matched = random.random(5000) < expit(8 * (0.8 * p + 0.2 * q) - 4)
    weight = fusion_weights(Decisions(a, b + 50, matched), p, q, np.repeat([1, 2], 50))
    assert (weight[a] / (weight[a] + weight[b + 50])).mean() == pytest.approx(0.8, abs=0.04)


def test_auc_counts_a_tie_as_half():
    chances, liked = np.array([0.2, 0.5, 0.5, 0.9]), np.array([0, 0, 1, 1], bool)
    assert forecast_quality(chances, liked)["auc"] == 3.5 / 4


def test_speed_dating_never_recommends_within_a_gender(public_data):
    log, people = (public_data / "speed_dating" / f"{n}.csv" for n in ("decisions", "people"))
    gender = pd.read_csv(people, dtype=str).set_index("iid")["gender"]
    config = {"id": "iid", "rule": [{"kind": "sides", "attribute": "gender", "sides": [0, 1]}]}
    apart = tm.read_cohort(tm.factorize(log, side=""), config={"factors": {"leave_out": "nobody"}})
    fitted = tm.factorize(log), tm.factorize(log, people, config)
    for cohort in (apart, *map(tm.read_cohort, fitted)):
        lists = tm.recommend(cohort)
        assert lists["id"].nunique() == 551
        assert (gender[lists["id"]].to_numpy() != gender[lists["candidate"]].to_numpy()).all()
