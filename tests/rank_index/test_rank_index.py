"""The index against brute force, SciPy and faiss."""

import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rank_reference import jaccard, kendall, random_list
from scipy.stats import kendalltau

import tigermatch as tm
from tigermatch.models.kendall import Kendall
from tigermatch.rank_index import batches
from tigermatch.synth.ranks import RanksRecipe

METHODS = ("tree", "scan", "auto")


def rows(frame):
    return list(frame.itertuples(index=False, name=None))


def matrix(index):
    found = index.within(ids=index.ids, radius=1)
    distances = np.zeros((len(index), len(index)))
    distances[found["query"], found.id] = found.distance
    return distances


def test_the_papers_example():
    assert rows(tm.RankIndex([list("ABCD")]).nearest(list("CDAB"), 1)) == [(0, 0, 2 / 3)]


@pytest.mark.parametrize("items", [2, 10, 12, 30, 250])
def test_the_distance_is_scipys(items):
    orders = RanksRecipe(people=6, items=items).orders()
    places = orders.argsort(axis=1)
    expected = [[(1 - kendalltau(a, b).statistic) / 2 for b in places] for a in places]
    assert matrix(tm.RankIndex(orders)) == pytest.approx(np.array(expected), abs=1e-12)


@pytest.mark.parametrize("distance", ["kendall", "jaccard"])
def test_it_is_a_metric_with_ties(distance):
    rng = np.random.default_rng(0)
    lists = [random_list(rng, 5, True) for _ in range(120)]
    d = matrix(tm.RankIndex(lists, items=5, distance=distance))
    assert (d == d.T).all()
    assert (d[:, None] <= d[:, :, None] + d + 1e-12).all()
    tied = tm.RankIndex([[0, [1, 2]], [0], [0, 1, 2], [0, 2, 1]], items=3)
    assert matrix(tied)[0].tolist() == [0, 0, 1 / 6, 1 / 6]


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    items=st.sampled_from([3, 5, 9, 13]),
    measure=st.sampled_from([kendall, kendall, jaccard]),
    tied=st.booleans(),
    steps=st.lists(st.sampled_from(["change", "add", "remove", "compact"]), max_size=6),
)
def test_tree_scan_and_brute_force_agree_after_any_updates(seed, items, measure, tied, steps):
    rng = np.random.default_rng(seed)
    held = {f"p{k}": random_list(rng, items, tied) for k in range(rng.integers(1, 300))}
    shard_size = int(rng.choice([70, 1000]))
    index = tm.RankIndex(held, items=items, distance=measure.__name__, shard_size=shard_size)
    for number, step in enumerate(steps):
        names = list(rng.permutation(list(held))[: rng.integers(1, 40)])
        if step == "compact":
            index.compact()
        elif step == "remove":
            index.remove(names)
            held = {name: held[name] for name in held if name not in names}
        else:
            names = names if step == "change" else [f"{number}-{k}" for k in range(len(names) + 1)]
            new = {name: random_list(rng, items, rng.random() < 0.1) for name in names}
            index.update(new)
            held = {name: held[name] for name in held if name not in new} | new
    assert index.ids.tolist() == list(held)
    asked = [random_list(rng, items, ties) for ties in (False, True)]
    apart = [
        sorted(((measure(q, held[n], items), n) for n in held), key=lambda p: p[0]) for q in asked
    ]
    # Radii that some list is at, so that the boundary is tested.
    edges = [float(d) for one in apart for d, _ in one[:60]] or [0.5]
    inner, radius = sorted(rng.choice(edges, 2))
    k = int(rng.integers(1, 20))
    everything = [(q, name, float(d)) for q, one in enumerate(apart) for d, name in one]
    nearest = [(q, name, float(d)) for q, one in enumerate(apart) for d, name in one[:k]]
    for method in METHODS:
        ball = [row for row in everything if row[2] <= radius]
        assert rows(index.within(asked, radius, method=method)) == ball
        assert rows(index.within(asked, radius, inner, method)) == [
            r for r in ball if r[2] >= inner
        ]
        assert rows(index.nearest(asked, k, method)) == nearest


@pytest.mark.parametrize(("items", "clusters"), [(10, 0), (30, 20), (70, 20)])
def test_a_larger_index_agrees_with_faiss(items, clusters):
    import faiss

    orders = RanksRecipe(people=20_000, items=items, clusters=clusters, dispersion=0.6).orders()
    places, (a, b) = orders.argsort(axis=1).astype(np.uint8), np.triu_indices(items, 1)
    codes = np.packbits(places[:, a] < places[:, b], axis=1)
    peer, index = faiss.IndexBinaryFlat(8 * codes.shape[1]), tm.RankIndex(orders)
    peer.add(codes)
    swaps, _ = peer.search(codes[:20], 50)
    for method in METHODS:
        found = index.nearest(orders[:20], 50, method)
        assert found.distance.tolist() == (swaps.ravel() / len(a)).tolist()
        ends, _, ids = peer.range_search(codes[:20], int(swaps.max()) + 1)
        found = index.within(orders[:20], swaps.max() / len(a), method=method)
        asking = np.repeat(np.arange(20), np.diff(ends.astype(int)))
        assert sorted(rows(found[["query", "id"]])) == sorted(zip(asking, ids, strict=True))


def test_a_radius_counts_whole_swaps():
    nine_swaps, ten_swaps = [9, *range(9)], [9, 1, 0, *range(2, 9)]
    index = tm.RankIndex(np.array([nine_swaps, ten_swaps]))
    assert index.within(range(10), 0.2, inner=0.2).id.tolist() == [0]


def test_the_tree_prunes_even_when_most_lists_are_the_same():
    orders = RanksRecipe(people=50_000, items=12).orders()
    orders[5000:] = orders[-1]
    index = tm.RankIndex(orders)
    found = index.within(orders[:100], 0.05, method="tree")
    assert 100 <= len(found) <= found.attrs["distance_calls"] < 100 * 100
    assert len(index.within(ids=[49_999], radius=0, method="tree")) == 44_999


def test_a_query_by_id_does_not_find_itself():
    index = tm.RankIndex({"a@x.org": list("XYZ"), "b": list("XYZ"), "c": list("ZYX")})
    assert rows(index.nearest(ids="A@x.org", k=5)) == [("a@x.org", "b", 0), ("a@x.org", "c", 1)]


def test_the_distances_of_several_lists_add():
    one, other = {"x": [1, 2, 3], "y": list("AB")}, {"x": [2, 1, 3], "y": list("BA")}
    assert tm.RankIndex([one]).nearest([other], 1).distance.item() == (1 + 1) / (3 + 1)


def test_top_ignores_the_order_of_the_tail():
    index = tm.RankIndex([list("ABCDE"), list("BACDE")], top=2)
    assert index.within(list("ABEDC"), 0.1).distance.tolist() == [0, 0.1]


def test_new_rows_of_an_array_continue_the_numbering():
    index = tm.RankIndex(np.array([[0, 1, 2], [2, 1, 0]]))
    index.update(np.array([[1, -1, -1]]))
    index.update([[0, 2, 1]], ids=[0])
    assert rows(index.nearest([1], 3)) == [(0, 2, 0), (0, 1, 0.5), (0, 0, 5 / 6)]


def test_no_number_is_given_out_twice(tmp_path):
    index = tm.RankIndex(np.array([[0, 1], [1, 0], [-1, -1]]))
    index.update([[0, 1]])
    index.remove(3)
    index.compact()
    index.save(tmp_path)
    (index := tm.RankIndex.load(tmp_path)).update([[1, 0]])
    assert index.ids.tolist() == [0, 1, 4]


@pytest.mark.parametrize("distance", ["kendall", "jaccard"])
def test_an_empty_list_is_near_no_other(distance):
    index = tm.RankIndex({"a": [0, 1], "b": [], "c": [1, -1], "d": [1]}, distance=distance)
    index.update({"d": []})
    assert (index.ids.tolist(), index.items) == (["a", "c"], ["0", "1"])
    assert index.within([[], [0]], 1)["query"].tolist() == [1, 1]
    assert index.nearest([[]], 1).empty


def test_one_ranking_may_have_a_name():
    index = tm.RankIndex([{"x": list("AB")}])
    assert index.nearest([{"x": list("BA")}], 1).distance.item() == 1


def test_many_hits_come_in_bounded_batches(monkeypatch):
    orders = RanksRecipe(people=3000, items=6).orders()
    index = tm.RankIndex(orders, shard_size=1100)
    whole = index.within(orders[:200], 0.8, threads=1)
    monkeypatch.setattr(batches, "_HITS_A_BATCH", 10_000)
    sizes, merged = [], batches._merged
    monkeypatch.setattr(batches, "_merged", lambda *a: sizes.append(len(h := merged(*a))) or h)
    assert index.within(orders[:200], 0.8, threads=3).equals(whole)
    assert sum(sizes) > 500_000 and max(sizes) < 12_000


@pytest.mark.parametrize("ids", [None, ["é", "007", "7", "", "NA"]])
def test_a_saved_index_opens_without_being_built(tmp_path, monkeypatch, ids):
    index = tm.RankIndex(RanksRecipe(people=5).orders(), ids=ids, shard_size=2)
    index.remove(index.ids[2])
    index.save(path := tmp_path / "index")
    monkeypatch.setattr("tigermatch.rank_index.catalogue.build_shard", None)
    for method in METHODS:
        pd.testing.assert_frame_equal(
            tm.RankIndex.load(path).nearest(ids=index.ids, method=method),
            index.nearest(ids=index.ids, method=method),
        )
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_compaction_leaves_no_trace_of_a_removed_list(tmp_path):
    orders, ids = RanksRecipe(people=200).orders(), [f"person-{k}" for k in range(200)]
    index = tm.RankIndex(orders, ids=ids)
    index.remove("person-199")
    index.compact()
    index.save(tmp_path / "after")
    tm.RankIndex(orders[:-1], ids=ids[:-1]).save(tmp_path / "never")
    after, never = (dict(np.load(tmp_path / name)) for name in ("after", "never"))
    assert after.keys() == never.keys()
    assert all(np.array_equal(after[name], never[name]) for name in after)


def test_edits_at_once_lose_nothing(tmp_path):
    tm.RankIndex({"first": [0, 1, 2]}).save(path := tmp_path / "index")

    def add(name):
        with tm.RankIndex.editing(path) as index:
            index.update({name: [2, 1, 0]})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, "abcdef"))
    assert sorted(tm.RankIndex.load(path).ids) == [*"abcdef", "first"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "has format '2'"),
        ({"0.tree.rows": np.array([0, 9], np.int32)}, "not an index"),
        ({"0.tree.rows": np.array([0.0, 1.0])}, "damaged"),
        ({"0.ids": np.array([0, 0], np.int32)}, "damaged"),
        ({"0.scan.panels": np.zeros(3, np.uint8)}, "not an index"),
        ({"rank_index": np.array([{}], object)}, "plain arrays"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, change, message):
    tm.RankIndex([[0, 1], [1, 0]]).save(path := tmp_path / "index.npz")
    np.savez(path, **dict(np.load(path)) | change)
    with pytest.raises(tm.InputError, match=message):
        tm.RankIndex.load(path)


@pytest.mark.parametrize(("offset", "byte"), [(6, 99), (8, 1), (10, 99), (10, 8)])
def test_a_damaged_zip_directory_is_refused(tmp_path, offset, byte):
    tm.RankIndex([[0, 1], [1, 0]]).save(path := tmp_path / "index.npz")
    data = bytearray(path.read_bytes())
    data[data.index(b"PK\x01\x02") + offset] = byte
    path.write_bytes(data)
    with pytest.raises(tm.InputError, match="not a whole"):
        tm.RankIndex.load(path)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda i: i.within(list("ABZ"), 0.5), "'Z' is an unknown item"),
        (lambda i: i.within(list("ABC"), 1.5), "radius is 1.5"),
        (lambda i: i.within(list("ABC"), float("nan")), "radius is nan"),
        (lambda i: i.within(list("ABC"), 0.2, 0.3), "inner radius 0.3 is beyond"),
        (lambda i: i.within(list("ABC"), 0.2, method="fast"), "Unknown method"),
        (lambda i: i.nearest(list("ABC"), 0), "k is 0"),
        (lambda i: i.nearest(ids=["nobody"]), "no list with the id 'nobody'"),
        (lambda i: i.update([list("ABC")]), "Whose lists"),
        (lambda _: tm.RankIndex(np.array([[0, 1, 2], [0, 1, 1]])), "row 1: the item '1'"),
        (lambda _: tm.RankIndex(np.array([[1, 2, 3]])), "3 is an unknown item"),
        (lambda _: tm.RankIndex(np.arange(251)[None]), "limit is 250"),
        (lambda i: i.nearest([{"B": 2, "A": 1}]), "give a list of items"),
        (lambda _: tm.RankIndex([{"B": 2, "A": 1}]), "give a list of items"),
        (lambda _: tm.RankIndex([{}]), "all empty"),
        (lambda _: tm.RankIndex([[0, 1], [1, 0]], ids=["a", None]), "row 1 is missing"),
        (lambda _: tm.RankIndex([{"x": [0, 2], "y": [0]}], items=2), "'2' is an unknown"),
        (lambda _: tm.RankIndex([{"x": [0, 1]}], items={"z": 2}), "no ranking 'z'"),
        (lambda _: tm.RankIndex([[0, 1]], items=2.0), "items is '2.0'"),
        (lambda _: tm.RankIndex([]), "no lists"),
        (lambda _: tm.RankIndex([[0, 1], [1, 0]], ids=[4, 4]), "given twice"),
    ],
)
def test_bad_input(ask, message):
    with pytest.raises(tm.InputError, match=message):
        ask(tm.RankIndex({"a": list("ABC")}))


def test_mallows_lists_have_their_distribution():
    orders = RanksRecipe(people=20_000, items=3, clusters=1, dispersion=0.5).orders()
    counts = np.sort(np.unique(orders, axis=0, return_counts=True)[1])
    chances = 0.5 ** np.array([3, 2, 2, 1, 1, 0])
    assert counts / 20_000 == pytest.approx(chances / chances.sum(), abs=0.01)


@pytest.mark.parametrize("settings", [{}, {"top": 6}, {"distance": "jaccard", "top": 7}])
def test_the_screen_of_kendall_drops_no_pair_that_counts(settings, monkeypatch):
    table = RanksRecipe(people=1500, items=14, clusters=20).table(0)
    cohort = tm.read_cohort(table, config={"kendall": settings})
    with monkeypatch.context() as plain:
        plain.setattr(Kendall, "screen", lambda *_, **__: None)
        expected = tm.recommend(cohort, k=3), tm.match(cohort).pairs
    assert tm.recommend(cohort, k=3).equals(expected[0])
    assert tm.match(cohort).pairs.equals(expected[1])


@pytest.mark.parametrize("settings", [{}, {"top": 11}])
def test_clustered_lists_are_scanned_by_their_balls(settings, tmp_path):
    orders = RanksRecipe(people=17_000, items=16, clusters=4, dispersion=0.3).orders()
    tm.RankIndex(orders, **settings).save(tmp_path)
    index = tm.RankIndex.load(tmp_path)
    assert len(index._catalogue.parts[0].shard.scan.radii)
    partial = [[int(item) for item in order[:9]] for order in orders[:5]]
    for asked in (orders[:5], partial):
        for radius in (0.04, 0.2, 0.4):
            scan, tree = (index.within(asked, radius, method=m) for m in ("scan", "tree"))
            assert scan.equals(tree)
        assert len(scan) > 5000
        assert index.nearest(asked, 7, "scan").equals(index.nearest(asked, 7, "tree"))
