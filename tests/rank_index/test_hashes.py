"""The hash tables find what the scan finds, which other tests hold to brute force."""

import numpy as np
import pytest

import tigermatch as tm
from tigermatch.data.rank_lists import Ranking
from tigermatch.models.rank_codes import Coder, KendallSettings
from tigermatch.rank_index import hashes, shard
from tigermatch.synth.ranks import RanksRecipe


@pytest.fixture(autouse=True)
def _as_if_large(monkeypatch):
    monkeypatch.setattr(hashes, "_FEWEST_LISTS", 100)
    monkeypatch.setattr(hashes, "_LISTS_A_STEP", 1)


def clustered(items):
    return RanksRecipe(people=3000, items=items, clusters=30, dispersion=0.4).orders()


@pytest.mark.parametrize("sizes", [(2,), (20,), (7, 4, 13)])
def test_the_paths_hold_each_pair_once(sizes):
    rankings = tuple(Ranking(str(size), tuple(map(str, range(size)))) for size in sizes)
    coder = Coder(rankings, KendallSettings())
    assert sorted(hashes._along_paths(coder)) == list(range(coder.bits(False)))


@pytest.mark.parametrize("items", [12, 15, 20])
def test_every_radius_gives_the_hits_of_the_scan(items):
    orders = clustered(items)
    index, pairs = tm.RankIndex(orders, shard_size=2000), items * (items - 1) // 2
    index.remove(range(0, 3000, 7))
    asked = [*orders[:20].tolist(), *([list(one[:2]), *one[2:]] for one in orders[:9].tolist())]
    for level in range(0, pairs, 3):
        radius = level / (2 * pairs)
        for query in ({"queries": asked}, {"ids": [1, 2, 2500], "inner": radius / 2}):
            found = index.within(radius=radius, **query)
            assert found.equals(index.within(radius=radius, method="scan", **query))


def test_a_narrow_query_needs_no_scan_and_a_crowded_one_gets_it(monkeypatch):
    orders = RanksRecipe(people=3000, items=20).orders()
    orders[1000:] = orders[0]
    index = tm.RankIndex(orders)
    assert len(index.within(orders[:2], 0.05)) == 2002
    monkeypatch.setattr(shard, "search_scan", None)
    assert index.within(orders[1:50], 0.05)["id"].tolist() == list(range(1, 50))


def test_the_tables_are_saved_and_checked(tmp_path):
    orders, path = clustered(15), tmp_path / "index.npz"
    (index := tm.RankIndex(orders)).save(path)
    due, arrays = index.within(orders[:20], 0.1), dict(np.load(path))
    assert tm.RankIndex.load(path).within(orders[:20], 0.1).attrs == due.attrs
    np.savez(path, **{name: array for name, array in arrays.items() if "hashes" not in name})
    assert tm.RankIndex.load(path).within(orders[:20], 0.1).equals(due)
    for name in hashes.Hashes._fields:
        whole = arrays[f"0.hashes.{name}"]
        for damaged in (~whole, 0 * whole, whole[:, 1:], whole[:, :0], whole[0]):
            np.savez(path, **arrays | {f"0.hashes.{name}": damaged})
            with pytest.raises(tm.InputError, match="damaged"):
                tm.RankIndex.load(path)
