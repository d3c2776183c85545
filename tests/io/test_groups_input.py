"""What a grouping is given: sizes, rooms, groups to audit or repair, and earlier groups."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tigermatch as tm
from tigermatch.data.groupings import Grouping
from tigermatch.io.groups import read_group_request


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cohort(ids="abcdefg", **config):
    frame = pd.DataFrame({"id": list(ids), "team": "x"})
    return tm.read_cohort(frame, config=config, model="own")


def saved(text, name="file.csv"):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_text(text.replace(" / ", "\n") + "\n", encoding="utf-8")
    return path


def rooms_of(request):
    least, most, names = request.rooms
    sizes = list(zip(least.tolist(), most.tolist(), strict=True))
    return sizes if names is None else list(zip(names, sizes, strict=True))


# Sizes and rooms.


@pytest.mark.parametrize("size", ["3-4", "3–4", " 3 TO 4", (3, 4), [3, "4"], range(3, 5)])
def test_a_range_of_sizes(size):
    assert rooms_of(read_group_request(cohort(group_size=2), size=size)) == [(3, 4)] * 2
    assert cohort(group_size=size).config.group_size == (3, 4)


@pytest.mark.parametrize("size", [3, "3", 3.0, np.int64(3)])
def test_a_number_is_an_exact_size(size):
    assert rooms_of(read_group_request(cohort(), size=size)) == [(3, 3)] * 2


@pytest.mark.parametrize("size", [1, 101, "5-4", "four", 2.5, True, [], [2, 3, 4], "-4", range(0)])
def test_a_wrong_size_is_refused(size):
    with pytest.raises(tm.InputError, match=r"^size: '.*' (is|starts)"):
        read_group_request(cohort(), size=size)
    with pytest.raises(tm.InputError, match=r"^config: group_size: '.*' (is|starts)"):
        cohort(group_size=size)


ROOMS = [("Room 2", (3, 4)), ("room 9", (1, 1)), ("Room 10", (2, 4))]


@pytest.mark.parametrize(
    "text",
    [
        "room,size / Room 10,4 / Room 2,3-4 / room 9,1",
        "Rooms of 2027;; / ;; / Beds;Min;Room Name / 1;;room 9 / ;; / 4.0;3;Room 2 / 4;;Room 10",
    ],
)
def test_a_file_of_rooms(text):
    assert rooms_of(read_group_request(cohort(), rooms=saved(text))) == ROOMS


def test_rooms_from_python_and_from_a_config(caplog):
    sizes = {"Room 10": 4, "Room 2": [3, 4], "room 9": 1}
    frame = pd.DataFrame({"table": list(sizes), "seats": [4, "3 to 4", 1], "floor": 1})
    for rooms in sizes, pd.Series(sizes), frame:
        assert rooms_of(read_group_request(cohort(), rooms=rooms)) == ROOMS
    assert "no setting or rule reads: 'floor'" in caplog.text
    assert rooms_of(read_group_request(cohort(rooms=sizes))) == ROOMS
    people, path = pd.DataFrame({"id": ["a", "b"]}), saved("size / 4 / 3", "in/rooms.csv")
    listed = tm.read_cohort(people, config=saved('rooms = ["2-3", 4]', "in/a.toml"), model="own")
    in_file = tm.read_cohort(people, config=saved('rooms = "rooms.csv"', "in/b.toml"), model="own")
    assert rooms_of(read_group_request(listed)) == [(2, 3), (2, 4)]
    assert rooms_of(read_group_request(in_file)) == [(2, 3), (2, 4)]
    assert in_file.plan.files == [path]


def test_a_size_narrows_the_rooms(caplog):
    request = read_group_request(cohort(rooms=dict(ROOMS)), size="2-3")
    assert rooms_of(request) == [("Room 2", (3, 3)), ("Room 10", (2, 3))]
    assert "stay empty, since they take no group of 2 to 3: 1. They are 'room 9'" in caplog.text
    with pytest.raises(tm.InputError, match="No room takes a group of 5: they hold 1 to 4"):
        read_group_request(cohort(rooms=dict(ROOMS)), size=5)


@pytest.mark.parametrize(
    ("rooms", "message"),
    [
        ("room,size / Oak,2 / oak,3", "row 3, column 'room': 'oak' is also in row 2"),
        ("room,size / Oak,2 / ,3", "row 3, column 'room': the name is blank"),
        ("room,size / Oak, / Elm,04-May", "(?s)row 2.*size is blank.*row 3.*'04-May' is not a"),
        ("room,size,minimum / Oak,2,3", "'2' does not fit the minimum of 3"),
        ("room,size,minimum / Oak,2,few", "'few' is not a minimum"),
        ("room,size / Oak,2 / Elm,3 / Total,5", "looks like a row of sums"),
        ("room,size,beds / Oak,20,2", "'size', 'beds' could hold the sizes"),
        ("room,floor / Oak,2", "no column holds the rooms' sizes"),
        ("tent,size / Oak,2", "no column holds the rooms' names"),
        ("room,size", "lists no room"),
        ({"Oak": 0}, "rooms: room 'Oak': '0' is out of range"),
        ({"Oak": 2, "OAK": 2}, "two rooms are named 'OAK'"),
        ({" ": 2}, "name is blank"),
        ([], "lists no room"),
        (4, "takes a file of rooms"),
        (None, "How large are the groups"),
    ],
)
def test_wrong_rooms_are_refused(rooms, message):
    with pytest.raises(tm.InputError, match=message):
        read_group_request(cohort(), rooms=saved(rooms) if isinstance(rooms, str) else rooms)


# Groups to audit or repair.


def seated(seating, ids="abcdefg"):
    """For each round, the members by the name of their group."""
    return [
        {
            seating.names[k]: "".join(ids[person] for person in np.flatnonzero(groups == k))
            for k in np.unique(groups[groups >= 0])
        }
        for groups in seating.group_of
    ]


def test_groups_in_every_form(caplog):
    frame = pd.DataFrame({"group": [1, 1, 1, 2, 2], "id": list("abcde")})
    saved("group,id / 2,e / 2,D / 1.0,a / 1.0,b / 1.00,c", "run/groups.csv")
    for given in (
        frame,
        Grouping(frame, frame[:0], frame[:0], 7),
        [["a", "b", "c"], {"d", "e"}],
        {2: ["d", "e"], 1: ("a", "b", "c")},
        "run",
        saved("Our teams; / Member;Team / a;1 / b;1 / ; / c;1 / d;2 / e;2 / f; / ;2", "own.csv"),
        saved("a,b,score / e,d,1 / a,b,1 / b,c,1 / C,a,1 / f,,", "pairs.csv"),
    ):
        request = read_group_request(cohort(), audit=given)
        assert seated(request.given) == [{"1": "abc", "2": "de"}]
        assert set(rooms_of(request)) == {(2, 3)}
    assert "it is that of the given groups: 2 to 3" in caplog.text


TIMETABLES = [
    "round,group,id / 10,1,a / 10,1,c / 10,1,e / 9,1,a / 9,1,b / 9,2,c / 9,2,d",
    "a,b,round,table / a,b,R1,1 / c,d,R1,2 / a,c,R2,1 / a,e,R2,1 / c,e,R2,1",
    "a,b,round / a,c,2 / a,e,2 / c,e,2 / a,b,1 / c,d,1",
]


@pytest.mark.parametrize("text", TIMETABLES)
def test_a_timetable_sets_the_rounds_and_may_be_extended(text):
    rounds = [{"1": "ab", "2": "cd"}, {"1": "ace"}]
    request = read_group_request(cohort(rounds=5), repair=saved(text), played=1)
    assert (seated(request.repair), request.options.rounds, request.given) == (rounds, 2, None)
    longer = read_group_request(cohort(), repair=saved(text), played=2, rounds=3)
    assert seated(longer.repair) == [*rounds, {}]


def test_a_repair_keeps_the_rooms_names_and_those_who_left():
    groups = {"Attic": ["c", "d"], "oak": ["a", "gone", "b"]}
    seating = read_group_request(cohort(), rooms={"Oak": 3, "Elm": 2}, repair=groups).repair
    assert seating.names.tolist() == ["Elm", "Oak", "Attic"]
    assert seated(seating) == [{"Oak": "ab", "Attic": "cd"}]
    assert seating.outsiders.to_numpy().tolist() == [[0, 1, "gone"]]
    assert set(rooms_of(read_group_request(cohort(), repair=groups))) == {(2, 3)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"audit": "group,id / 1,a / 1,zz"}, "row 3, column 'id': 'zz' is an unknown name"),
        ({"audit": "group,id / 1,a / 1,b / 2,A"}, "row 4, column 'id': 'a' is also in row 2"),
        ({"repair": "a,b,table / a,b,1 / c,a,2"}, "row 3, column 'b': 'a' is also in row 2"),
        ({"repair": "a,b / a,b / b,c"}, "a partner whom the other has not"),
        ({"repair": "group,id / 1,y / 1,z"}, "no group holds an id of the export"),
        ({"repair": "a,b,round,table / a,b,1,1 / Total,,2,2"}, "looks like a row of sums"),
        ({"repair": "a,b"}, "no group holds an id of the export"),
        ({"repair": []}, "no group holds an id of the export"),
        ({"audit": "group,id / 1,a / ,b / 2,c / ,d"}, "row 3.*Write it in every row"),
        ({"audit": "round,group,id / first,1,a"}, "'first' is not the number of a round"),
        ({"audit": "team,room,id / 1,2,a"}, "'team', 'room' could hold the groups"),
        ({"audit": "who,where / a,1"}, "Head the groups' names `group`"),
        ({"audit": ["ab", "cd"]}, "audit: 'ab' is not a group"),
        ({"audit": [["a", "b"]], "rounds": 2}, "`rounds` is 2, but the given groups have 1"),
        ({"repair": TIMETABLES[0], "rounds": 1}, "`rounds` is 1, but the given groups have 2"),
        ({"repair": TIMETABLES[0], "played": 2}, "leaves no round to repair. Give 1 at most"),
        ({"repair": TIMETABLES[0], "played": 3, "rounds": 5}, "Give 2 at most"),
        ({"size": 2, "rounds": 3, "played": 1}, "Give --repair too"),
    ],
)
def test_wrong_groups_are_refused(arguments, message):
    arguments = {k: saved(v) if isinstance(v, str) else v for k, v in arguments.items()}
    with pytest.raises(tm.InputError, match=message):
        read_group_request(cohort(), **arguments)


def test_a_repair_has_the_guards_of_a_matching():
    saved("group,id / 1,7 / 1,8", "run/groups.csv")
    with pytest.raises(tm.InputError, match="is in the history"):
        read_group_request(cohort("78", history="run"), repair="run")
    with pytest.raises(tm.InputError, match="'7' is not an id, but '007' is"):
        read_group_request(cohort(["007", "8"]), repair="run")
    config = {"question": [{"column": "q", "max": 5}]}
    with pytest.raises(tm.InputError, match="needs an id column"):
        read_group_request(tm.read_cohort(pd.DataFrame({"q": [1, 2]}), config=config), repair="run")


def test_an_id_that_both_sides_have_needs_its_side():
    sides = {name: pd.DataFrame({"id": ["1", "2"]}) for name in ("Mentor", "Mentee")}
    both = tm.read_cohort(sides, config={"side": [{"side": s} for s in sides]}, model="own")
    seating = read_group_request(both, repair=[["Mentor:1", "Mentee:2"]]).repair
    assert seated(seating) == [{"1": "ad"}]
    with pytest.raises(tm.InputError, match="'2' does not say which side"):
        read_group_request(both, repair=[["Mentor:1", "2"]])


# Earlier groups in the history.


def history(path, ids="abcdefg"):
    plan = cohort(ids, history=path).plan
    rounds = [{"".join(sorted(ids[k] for k in pair)) for pair in met} for met in plan.history]
    return rounds, "".join(ids[k] for k in np.flatnonzero(plan.sat_out))


def test_all_the_members_of_an_earlier_group_have_met():
    path = saved("group,id / 1,a / 1,b / 1,gone / 1,c / 2,d", "run/groups.csv")
    assert history(path) == ([{"ab", "ac", "bc"}], "efg")
    saved("id,reason / e,no room / f,withdrew", "run/unmatched.csv")
    assert history("run") == ([{"ab", "ac", "bc"}], "e")
    earlier = cohort("abc", history="run")
    assert tm.match(earlier, model=lambda a, b: np.ones((len(a), len(b)))).pairs.empty


@pytest.mark.parametrize("text", TIMETABLES)
def test_an_earlier_timetable_counts_as_its_rounds(text):
    saved(text, "run/groups.csv" if "group" in text else "run/matches.csv")
    saved("id,reason / g,no room", "run/unmatched.csv")
    assert history("run") == ([{"ab", "cd"}, {"ac", "ae", "ce"}], "bdfg")


def test_groups_and_pairs_are_told_apart():
    assert history(saved("group,id / 1,3 / 1,4 / 2,5 / 2,6"), "123456")[0] == [{"34", "56"}]
    assert history(saved("Team,Student / 1,3 / 1,4"), "123456")[0] == [{"34"}]
    for header in "id,partner,group", "a,b,room", "a,b,round":
        assert history(saved(f"{header} / c,d,May / e,f,May"))[0] == [{"cd", "ef"}]
    assert history(saved("team,b / c,d"), ["team", *"bcd"])[0] == [{"bteam", "cd"}]
    with pytest.raises(tm.InputError, match="gives rounds, but not who met"):
        history(saved("round,id / 1,3 / 2,4"), "123456")
    with pytest.raises(tm.InputError, match="both 'id' and 'n' may hold ids"):
        history(saved("n,group,id / 1,x,3 / 2,x,4"), "123456")


# The settings of a matching.


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize(
    "limit", [{"capacity": 2}, {"minimum": 1}, {"group_limit": {"column": "team", "capacity": 2}}]
)
def test_a_limit_that_groups_would_break_is_refused(limit, pairs):
    with pytest.raises(tm.InputError, match=f"`{next(iter(limit))}`.* cannot be kept"):
        read_group_request(cohort(group_size=3, **limit), pairs=pairs)


def test_settings_with_no_effect_are_named(caplog):
    settings = {"even_loads": True, "repeat_after": 1, "trios": True, "solver": "greedy"}
    options = read_group_request(cohort(aim="worst-off", rounds=2, **settings), size=3).options
    assert (options.aim, options.rounds) == ("worst-off", 2)
    assert "are not used: even_loads, repeat_after, trios, solver." in caplog.text


def test_a_timetable_of_pairs():
    def request(solver=None, **config):
        return read_group_request(cohort(group_size=4, **config), pairs=True, solver=solver)

    assert rooms_of(request()) == rooms_of(request(trios=True, withdrawn="a")) == [(2, 2)] * 3
    assert rooms_of(request(trios=True)) == [(2, 2), (2, 2), (2, 3)]
    assert request("max-min").options.aim == request(aim="worst-off").options.aim == "worst-off"
    assert request("max-weight", aim="worst-off").options.aim == "total"
    assert read_group_request(cohort(solver="max-min"), pairs=True).options.aim == "worst-off"
    with pytest.raises(tm.InputError, match="The solver da makes one round"):
        request("da")


def test_a_forced_pair_that_is_excluded_is_refused():
    pair = saved("a,b / c,d")
    with pytest.raises(tm.InputError, match="also in the exclusion file"):
        read_group_request(cohort(forced=pair, exclude=pair), size=3)
