"""The `distance` rule against the haversine formula, and the blocks that it spares the sweep."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from one_rule import allowed, as_columns, by_loop, cohort_of, reasons

import tigermatch as tm
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.schedulers import Inline
from tigermatch.sweep.blocks import pairs_to_sweep
from tigermatch.sweep.driver import best_candidates
from tigermatch.text.coordinates import position

NEAR = {"kind": "distance", "attribute": ["lat", "lon"], "unit": "km"}
IN_ONE = NEAR | {"attribute": "at"}


def haversine(lat, lon, other_lat, other_lon):
    lat, lon, other_lat, other_lon = map(np.radians, (lat, lon, other_lat, other_lon))
    along = np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(np.minimum(np.sin((lat - other_lat) / 2) ** 2 + along, 1)))


LATITUDES = st.sampled_from([None, 90, 89.5, -90, -89.75, 0, 0.25, 45.5, -45.5])
LONGITUDES = st.sampled_from([180, -180, 179.5, -179.75, 0, 0.5, 359.5, 90])
RADII = st.sampled_from([None, 0, 30, 70, 150, 5000, 12_000, 25_000])


@settings(max_examples=30)
@given(
    st.lists(st.tuples(LATITUDES, LONGITUDES, RADII), min_size=2, max_size=12),
    RADII,
    st.sampled_from([("km", 1), ("miles", 1.609344)]),
    st.booleans(),
)
def test_it_equals_the_haversine_formula(people, radius, unit, in_one):
    def passes(one, other):
        if None in (one[0], other[0]):
            return False
        apart, radii = haversine(*one[:2], *other[:2]), (radius, one[2], other[2])
        return all(apart <= r * unit[1] + 1e-6 for r in radii if r is not None)

    columns = as_columns(people, "lat", "lon", "far")
    columns["at"] = ["" if lat is None else f"{lat}, {lon}" for lat, lon, _ in people]
    rule = {"radius": radius, "radius_column": "far", "unit": unit[0]}
    assert allowed((IN_ONE if in_one else NEAR) | rule, **columns) == by_loop(people, passes)


@pytest.mark.parametrize(
    "cell",
    [
        "-33.75, 151.5",
        "-33.750 151.500",
        "(\u221233.75,151.5)",
        "-33,75; 151,5",
        "-3.375E+01, 1.515E+02",
        "-33,75, 151,5",
        "33.75° S, 151.5° E",
        "S 33.75 E 151.5",
        "33°45'00\"S 151°30'E",
        "33º 45\u2032 0\u2033 S, 151º 30\u2032 E",
    ],
)
def test_a_position_as_people_type_it(cell):
    assert position(cell) == (-33.75, 151.5)


def test_a_radius_may_name_its_unit_and_a_point_is_a_decimal_one():
    columns = {"lat": ["52.520", "52,620", "52.72 N"], "lon": ["13.400"] * 3}  # 11.1 km a step
    rule = NEAR | {"radius_column": "far"}
    assert allowed(rule, far=["10 miles", "Anywhere", "Within 25km"], **columns) == {"ab", "bc"}
    assert allowed(rule | {"unit": "miles"}, far=["10 km", 10, ""], **columns) == {"bc"}


def test_each_reason_says_what_to_mend():
    rule = IN_ONE | {"radius_column": "far", "write_ins": True}
    assert reasons(rule, at=["", "at home", "1.5, 1.5", "2, 2"], far=[1, 1, "a bit", 1]) == {
        "a": "at is blank",
        "b": "at is not a position",
        "c": "far is not a number",
        "d": "the distance rule on at rules out everyone",
    }


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (NEAR, "give a `radius`"),
        ({"kind": "distance", "attribute": "at", "radius": 1}, "unit is missing"),
        (NEAR | {"radius": 1}, "row 2, column 'lat': '151.2' is not a latitude.*comes first"),
        (IN_ONE | {"radius": 1}, "row 2, column 'at': '151.2, -33.9' is not a latitude"),
    ],
)
def test_a_bad_rule_or_cell_is_refused(rule, message):
    with pytest.raises(tm.InputError, match=message):
        cohort_of(rule, lat=[1, 151.2], lon=[1, -33.9], at=["1, 1", "151.2, -33.9"])


def scattered(people, **config):
    """People all over the globe, of whom a few would go anywhere and a few gave no place."""
    rng = np.random.default_rng(people)
    frame = pd.DataFrame(
        {
            "id": np.arange(people),
            "lat": np.degrees(np.arcsin(rng.uniform(-1, 1, people))).round(4),
            "lon": rng.uniform(-180, 180, people).round(4),
            "far": rng.choice([200, 400, 600, np.nan], people, p=[0.3, 0.34, 0.34, 0.02]),
            "role": rng.choice(["Mentor", "Mentee"], people),
            "q": rng.integers(1, 6, people),
        }
    )
    frame.loc[::97, "lat"] = np.nan
    config = {"question": [{"column": "q", "max": 5}], "model": "pam", "rule": []} | config
    config["rule"] = [*config["rule"], NEAR | {"radius_column": "far"}]
    return frame, tm.read_cohort(frame, config=config)


def in_reach(frame, rows):
    lat, lon, far = frame[["lat", "lon", "far"]].fillna({"far": np.inf}).to_numpy().T
    near = haversine(lat[rows, None], lon[rows, None], lat, lon) <= np.minimum(far[rows, None], far)
    near[np.arange(len(rows)), rows] = False
    return near


def test_the_sweep_scores_no_pair_between_cities_that_are_far_apart():
    rng, people, scored = np.random.default_rng(0), 4096, []
    city = rng.permutation(people) % 4
    lat, lon = np.array([[52, 13], [48, 2], [40, -74], [-34, 151]])[city].T
    frame = pd.DataFrame({"lat": lat + rng.random(people) / 10, "lon": lon, "q": 1})
    config = {"question": [{"column": "q", "max": 5}], "rule": [NEAR | {"radius": 50}]}
    cohort = tm.read_cohort(frame.rename_axis("id").reset_index(), config=config)

    def score(rows, cols):
        scored.append(len(rows) * len(cols))
        return np.add.outer(rows, cols).astype(np.float32)

    pool = cohort.pool(cohort.scoring({"model": score}))
    executor = Executor(Inline(), block=512)
    scored.clear()
    lists = best_candidates(executor, pool, pool.everyone(), None, 3)
    assert (city[lists.candidate] == city[:, None]).all()
    assert executor.pairs_swept == 4 * (1024 * 1023 // 2)
    assert sum(scored) < people**2 / 4


def test_most_blocks_of_a_large_cohort_are_skipped_though_some_would_go_anywhere():
    _, cohort = scattered(200_000)
    pool = cohort.pool(cohort.config)
    assert pairs_to_sweep(pool, pool.everyone(), None) < 0.35 * len(pool) ** 2 / 2


@pytest.mark.parametrize("sides", [False, True])
def test_skipping_loses_no_pair(sides):
    rules = [{"kind": "sides", "attribute": "role", "sides": ["Mentor", "Mentee"]}] * sides
    frame, cohort = scattered(1500, rule=rules)
    pool, role = cohort.pool(cohort.config), frame["role"].to_numpy(str)
    right = in_reach(frame, pool.everyone()) & ((role[:, None] != role) | (not sides))
    assert pool.regions
    for cols in (None, pool.everyone()):
        lists = best_candidates(Executor(Inline(), block=150), pool, pool.everyone(), cols, 64)
        found = np.zeros_like(right)
        found[lists.entries()[:2]] = True
        assert (found == right).all()
    counted = tm.check(cohort).set_index("id")["candidates"]
    assert (counted[cohort.ids] == right.sum(axis=1)).all()
