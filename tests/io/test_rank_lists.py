"""Rank lists from files: their layouts, the model `kendall`, and the commands."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from rank_reference import jaccard, kendall, random_list

import tigermatch as tm
from tigermatch.config import read_config
from tigermatch.io import assembly
from tigermatch.io.rankings import cohort as rank_lists
from tigermatch.io.rankings.cells import place_in
from tigermatch.io.tables.table import read_table

# Ann and Bob are one swap apart, and Cy lists only tea.
SCORES = [[100, 200 / 3, 250 / 3], [200 / 3, 100, 50], [250 / 3, 50, 100]]
LAYOUTS = {
    "items": "id,Tea,Coffee,Juice\nann,1,2,3\nbob,2,1,3\ncy,1,,\n",
    "items, tied": "id;Juice;Tea;Coffee\nann;3;1;2\nbob;3;2;1\ncy;2;1;2\n",
    "items from 0": "id,Tea,Coffee,Juice\nann,0,1,2\nbob,1,0,2\ncy,0,N/A,N/A\n",
    "exponents": "id,Tea,Coffee,Juice\nann,1.0E+00,2,3\nbob,2.0E+00,1,3\ncy,1.0E+00,,\n",
    "grid": "id,Age,Q [Tea],Q [Coffee],Q [Juice]\n"
    "ann,20,1st,2nd,3rd\nbob,21,2nd,1st,3rd\ncy,22,1st,,\n",
    "places": "id,2nd choice,1st choice,3rd choice\n"
    "ann,coffee,Tea,Juice\nbob,Tea,Coffee,Juice\ncy,,Tea\n",
    "places from R": "id,Pick 1,Pick 2,Pick 3\nann,Tea,Coffee,Juice\nbob,Coffee,Tea,Juice\n"
    "cy,Tea,NA,NA\n",
    "optional places": "id,First choice,Second choice,Third choice (optional)\n"
    "ann,Tea,Coffee,Juice\nbob,Coffee,Tea,Juice\ncy,Tea,,\n",
    "no opinion": "id,Tea,Coffee,Juice\nann,1,2,3\nbob,2,1,3\ncy,1,No opinion,Keine Meinung\n",
    "no opinion as a choice": "id,Pick 1,Pick 2,Pick 3\nann,Tea,Coffee,Juice\n"
    "bob,Coffee,Tea,Juice\ncy,Tea,Sin opinión,I don't know\n",
    "two places": "id,Q [Tea],Q [Coffee],Q [Juice]\nann,First choice,Second choice,Third choice\n"
    'bob,"Second choice, Third choice",First choice,Third choice\ncy,Third choice;First choice,,\n',
    "a choice twice": "id,Pick 1,Pick 2,Pick 3\nann,Tea,Coffee,Juice\nbob,Coffee,Tea,Juice\n"
    "cy,Tea,,tea\n",
    "an item twice": "id,order\nann,Tea;Coffee;Juice;Tea\nbob,Coffee;Coffee;Tea;Juice\ncy,Tea\n",
    "German": "id,Zweitwunsch,Erstwunsch,Drittwunsch\nann,Kaffee,Tee,Saft\nbob,Tee,Kaffee,Saft\n"
    "cy,,Tee,\n",
    "Portuguese": "id,2ª opção,1ª opção,3ª opção\nann,Café,Chá,Suco\nbob,Chá,Café,Suco\ncy,,Chá,\n",
    "spaces": "id,order\nann,1 2 3\nbob,2 1 3\ncy,1 2=3\n",
    "places of numbers": "id,Choice 1,Choice 2,Choice 3\nann,7,8,9\nbob,8,7,9\ncy,7,,\n",
    "forms": "ID,Name,Rank them\nann,A,Tea;Coffee;Juice;\nbob,B,Coffee;Tea;Juice;\ncy,C,Tea;\n",
    "arrows": "voter,order\nann,Tea > Coffee > Juice\nbob,Coffee>Tea>Juice\n"
    "cy,Tea > Coffee = Juice\n",
    "long arrows": "id,order\nann,Tea -> Coffee -> Juice\nbob,Coffee => Tea → Juice\ncy,Tea\n",
    "numbered": "id,order\nann,1. Tea; 2. Coffee; 3. Juice\nbob,2. Tea; 1. Coffee; 3. Juice\n"
    "cy,1. Tea; 2. Coffee; 2. Juice\n",
    "numbered, no mark": "id,order\nann,1) Tea 2) Coffee 3) Juice\nbob,1) Coffee 2) Tea 3) Juice\n"
    "cy,1) Tea\n",
    "numbered by some": "id,order\nann,Tea;Coffee;Juice\nbob,1. Coffee;2. Tea;3. Juice\ncy,Tea\n",
    "places after": "id,order\nann,Tea (1);Coffee (2);Juice (3)\nbob,Tea (2);Coffee (1);Juice (3)\n"
    "cy,Tea (1)\n",
    "places assigned": "id,order\nann,Tea=1;Coffee=2;Juice=3\nbob,Tea=2;Coffee=1;Juice=3\n"
    "cy,Tea=1\n",
    "numbered items": "id,order\nann,2. Tea;1. Coffee;3. Juice\nbob,1. Coffee;2. Tea;3. Juice\n"
    "cy,2. Tea\n",
    "items of one word": "id,order\nann,Room (2);Room (1);Room (3)\n"
    "bob,Room (1);Room (2);Room (3)\ncy,Room (2)\n",
    "a year": "id,Year,Tea,Coffee,Juice\nann,2,1,2,3\nbob,4,2,1,3\ncy,1,1,,\n",
    "commas": 'id,order\nann,"Tea, no sugar, Coffee, Juice"\nbob,"Coffee, Tea, no sugar, Juice"\n'
    'cy,"Tea, no sugar"\n',
    "braces": 'id,order\nann,"1,2,3"\nbob,"2,1,3"\ncy,"1,{2,3}"\n',
    "json": 'id,order\nann,"[1,2,3]"\nbob,"[2,1,3]"\ncy,"[1,[2,3]]"\n',
}
FAULTS = ROOT / "tests" / "cases" / "faults"
PREFLIB = "# NUMBER VOTERS: 3\n" + "".join(f"# ALTERNATIVE NAME {k}: x{k}\n" for k in (1, 2, 3))


@pytest.fixture
def file(tmp_path):
    def write(text, name="lists.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def scores(source, **options):
    matrix = tm.score_matrix(tm.read_cohort(source, model="kendall", **options)).to_numpy().copy()
    np.fill_diagonal(matrix, 100)
    return matrix


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_needs_no_config(file, layout):
    assert scores(file(LAYOUTS[layout])) == pytest.approx(np.array(SCORES))


def test_preflib(file):
    path = file(PREFLIB + "1: 1,2,3\n1: 2, 1, 3\n1: 1,{2,3}\n", "a.toi")
    assert scores(path) == pytest.approx(np.array(SCORES))
    assert len(tm.read_cohort(file(PREFLIB + "3: 1\n", "a.soi"))) == 3
    for orders, message in [("2: 1\n", "count 2"), ("3: 1,4\n", "line 5: '4' is an unknown")]:
        with pytest.raises(tm.InputError, match=message):
            tm.read_cohort(file(PREFLIB + orders, "a.soi"))


def test_only_plain_orders_are_taken_for_rank_lists_unasked(file):
    assert tm.read_cohort(file("id,A,B,C\nx,1,2,3\ny,2,1,3\n")).config.model == "kendall"
    with pytest.raises(tm.InputError, match="Which columns are questions"):
        tm.read_cohort(file("id,A,B,C\nx,1,1,3\ny,2,2,2\n"))


def test_numbers_that_could_be_places_or_items(file):
    path = file("id,q1,q2,q3\na,2,3,1\nb,1,3,2\n")
    with pytest.raises(tm.InputError, match="place of each item or the item in each place"):
        scores(path)
    for cells, expected in (("places", 200 / 3), ("items", 0)):
        ranking = {"columns": ["q1", "q2", "q3"], "cells": cells}
        assert scores(path, config={"ranking": [ranking]})[0, 1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,X,Y\na,1,2\nb,2,1\nc,1,2\nd,2,1\ne,1,2\nf,1,22\n", "row 7, column 'Y': '22' is not"),
        ("id,X,Y,Z\na,1,2,3\nb,1,0,0\n", "row 3, column 'Y': '0' is not a place"),
        ("id,one,two\na,X;Y,P;Q\nb,Y;X,Q;P\n", "'one', 'two' each start a"),
        ("id,W,X,Y,Z\na,1,1,2,3\nb,2,3,1,2\nc,2,2,3,1\n", "too few to tell whether 'W'"),
        ("id,order\na,X;Y;Z\nb,Y;X;Z\nc,Z / X / Y\n", "row 4: 'Z / X / Y' looks like a slip"),
        ("id,Pick 1,Pick 2\na,X,Y\nb,Y,Z,X\n", "row 3, .*'X' stands past the header"),
        ("id,city\na,Rome\nb,Oslo\n", "there is no plain ranking"),
        ("id,order\na," + ";".join(map(str, range(300))), "limit is 250"),
    ],
)
def test_bad_tables(file, text, message):
    with pytest.raises(tm.InputError, match=message):
        scores(file(text))


@pytest.mark.parametrize(
    ("place", "cells"),
    [
        (1, ["First Choice", "1st", "Primera opción", "1. Wahl", "1er choix", "Top pick", "1.º"]),
        (2, ["2e choix", "Segunda opción", "Zweite Wahl", "Vœu 2", "3rd;2nd", "2 (of 5)", "2; 4"]),
        (3, ["3ª opção", "Terceira escolha", "Troisième choix", "Platz 3", "Choix n°3"]),
        (None, ["", "Tea", "2,5", "5a", "3 days", "Segunda-feira", "First aid", "1st;Tea"]),
    ],
)
def test_the_place_that_a_cell_states(place, cells):
    assert list(map(place_in, cells)) == [place] * len(cells)


@pytest.mark.parametrize(
    ("case", "pairs"),
    [
        ("no-opinion/ballots.csv", [("1", "2"), ("3", "4")]),
        ("top-picks-grid/form.csv", [(f"p{k}", f"p{k + 1}") for k in range(0, 16, 2)]),
    ],
)
def test_those_who_rank_alike_are_paired(case, pairs):
    found = tm.match(tm.read_cohort(FAULTS / case, model="kendall")).pairs
    assert set(found.itertuples(index=False, name=None)) == {(*pair, 100) for pair in pairs}


@pytest.mark.parametrize(
    ("text", "where"),
    [
        (LAYOUTS["items"].replace("1,,", "1,0,Pass"), {"columns": ["Tea", "Coffee", "Juice"]}),
        (LAYOUTS["forms"].replace("C,Tea;", "C,pass;Tea;0"), {"column": "Rank them"}),
    ],
)
def test_skipped_cells_and_items_are_blanks(file, text, where):
    config = {"ranking": [where | {"skip": ["Pass", "0"]}]}
    assert scores(file(text), config=config) == pytest.approx(np.array(SCORES))


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("id,X,Y\na,1,2\nb,9,1\nc,1,last\nd,9,1\n", {"columns": ["X", "Y"]}),
        ("id,X,Y\na,1,2\nb,0,1\nc,1,0\nd,0,1\n", {"columns": ["X", "Y"]}),
        ("id,P 1,P 2\na,X,Y\nb,V,X\nc,X,W\nd,V,Y\n", {"columns": ["P 1", "P 2"]}),
        ("id,order\na,X;Y\nb,V;X\nc,X;W\nd,Y;V\n", {"column": "order"}),
    ],
)
def test_every_faulty_row_is_reported(file, text, where):
    with pytest.raises(tm.InputError) as refusal:
        scores(file(text), config={"ranking": [where | {"items": ["X", "Y"]}]})
    assert [f"row {k}" in str(refusal.value) for k in range(2, 6)] == [False, True, True, True]


def test_a_list_without_its_quotation_marks_is_refused(file):
    with pytest.raises(tm.InputError, match=r"row 3, .*'X' stands past the header"):
        scores(file("id,order\na,X;Y\nb,Y,X\n"), config={"ranking": [{"column": "order"}]})


def test_a_tuple_is_read_as_a_list_is(file):
    lists = pd.Series([("X", "Y", "Z"), ["X", "Y", "Z"], ("Z", "Y", "X")], name="order")
    cohort = tm.read_cohort(file(lists.to_csv(index_label="id")), model="kendall")
    assert tm.match(cohort).pairs.score.tolist() == [100]


def test_preflib_is_known_by_its_header(file):
    assert len(tm.read_cohort(file(f"# DATA TYPE: soi\n{PREFLIB}3: 1,2\n", "votes.txt"))) == 3
    bids = FAULTS / "preflib-bids" / "bids.cat"
    for source in (bids, file(bids.read_text())):
        for read in (tm.read_cohort, tm.RankIndex):
            with pytest.raises(tm.InputError, match="this PrefLib file holds categories"):
                read(source)


def test_a_write_in(file, caplog):
    path = file("id,order\n" + "".join(f"{k},X;Y;Z\n" for k in range(9)) + "9,X;Y;Zed\n")
    scores(path)
    assert "row 11: check the spelling of 'Zed'," in caplog.text
    with pytest.raises(tm.InputError, match="row 11, column 'order': 'Zed' is an unknown item"):
        scores(path, config={"ranking": [{"column": "order", "items": list("XYZ")}]})
    assert len(scores(path, config={"ranking": [{"column": "order", "items": [*"XYZ", "Zed"]}]}))


@pytest.mark.parametrize(
    ("meant", "slip"),
    [("Tea", "Tee"), ("Tea", "Tae"), ("Coffee", "Cofee"), ("Café", "Cafe"), ("Lab 2", "Lab2.")],
)
def test_a_slip_in_partial_lists_is_refused(file, meant, slip):
    lists = [[meant, "Milk"], ["Juice", meant], ["Milk", "Juice"], [slip, "Water"]]
    path = file("id,order\n" + "".join(f"{k},{';'.join(one)}\n" for k, one in enumerate(lists)))
    for source in (path, lists):
        with pytest.raises(tm.InputError, match=f"{slip}' looks like a slip for '{meant}'"):
            tm.RankIndex(source)


@pytest.mark.parametrize(
    ("lists", "noted"),
    [
        (["Room 11;Hall", "Yard;Room 12", "Hall;Yard"], False),
        (["Team A;C", "C++;Team B", "NY;C#", "NJ;Hall"], False),
        (["Austria;Australia", "Peru;Austria", "Chad;Peru"], False),
        (["Austria;Chad", "Peru;Australia", "Chad;Peru"], True),
        (["X;Y;Z"] * 9 + ["X;Y;Z;Other"], True),
        (["Mon AM;B", "Mon AM;Bio II", "Mon PM;B-", "Bio II;B", "Bio III;王小红"], False),
        (["王小明;张三", "王小明;李四", "王小红;张三"], False),
        (["Ireland;Chad", "Iceland;Peru"] * 5, True),
        ([f"Ireland;Land {k}" for k in range(20)] + ["Iceland;Land 1"], True),
    ],
)
def test_items_that_are_only_alike_or_rare_stay(caplog, lists, noted):
    lists = [one.split(";") for one in lists]
    assert set(tm.RankIndex(lists).items) == set().union(*lists)
    assert ("check the spelling" in caplog.text) == noted


@pytest.mark.parametrize(
    "lists",
    [
        ["1. FC Köln;1. FC Nürnberg", "1. FC Nürnberg;1. FC Köln"],
        ["1 day;3 days", "2 days;1 week", "3 days;1 week"],
        ["Apollo (1);Apollo (2)", "Gemini (2);Apollo (1)", "Gemini (1);Apollo (2)"],
    ],
)
def test_numbers_in_names_are_no_places(file, lists):
    path = file("id,order\n" + "".join(f"{k},{one}\n" for k, one in enumerate(lists)))
    assert set(tm.RankIndex(path).items) == set(";".join(lists).split(";"))


@pytest.mark.parametrize(
    ("items", "rows"),
    [
        ("Looks,Humour,Money,Age", ["1,2,3,4", "2,1,3,4"]),
        ("Looks,Humour,Money,Age", ["1,2,,", "2,,1,"] * 6 + ["1,,,2"]),
        ("Red team,Blue team,Staff,Guests", ["1,1,3,4", "2,1,2,4", "4,3,3,1"]),
        ("First floor,Second floor,Attic,Cellar", ["1,3,2,4", "4,2,1,3"]),
        ("Room 1,Room 2,Hall,Yard", ["1,3,2,4", "4,2,1,3"]),
    ],
)
def test_items_named_like_other_columns_stay(file, items, rows):
    path = file(f"id,{items}\n" + "".join(f"p{k},{row}\n" for k, row in enumerate(rows)))
    assert tm.RankIndex(path).items == items.split(",")


def test_an_unknown_mark_between_items_is_refused(file):
    path = file("id,order\na,X < Y < Z\nb,Y < X < Z\n")
    with pytest.raises(tm.InputError, match="row 2, column 'order': it is not clear where"):
        scores(path, config={"ranking": [{"column": "order"}]})


def test_a_filler_is_a_blank_unless_it_is_a_named_item(file):
    path = file("id,order\na,NA;EU\nb,EU;NA\nc,NA\nd,-\n")
    assert tm.RankIndex(path).ids.tolist() == ["a", "b"]
    config = {"ranking": [{"column": "order", "items": ["NA", "EU"]}]}
    assert tm.RankIndex(path, config=config).ids.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(("cells", "items"), [("123", "XYZ"), ("   ", "XYZ"), ("444", "WXYZ")])
def test_another_column_of_small_numbers_is_no_item(file, cells, items):
    rows = (f"{k},{cells[k % 3]},{('1,2,3', '3,1,2')[k % 2]}\n" for k in range(12))
    assert tm.RankIndex(file("id,W,X,Y,Z\n" + "".join(rows))).items == list(items)


@pytest.mark.parametrize("others", [["W"], ["V", "W"], ["Year", "W"]])
@pytest.mark.parametrize("top", [5, 3])
def test_other_columns_are_told_from_whole_or_partial_lists(others, top):
    rng, items = np.random.default_rng(top), [*"ABCD", "Age"]
    places = pd.DataFrame([rng.permutation(5) + 1 for _ in range(30)], columns=items)
    table = places.where(places <= top).assign(**{c: rng.integers(1, 5, 30) for c in others})
    assert tm.RankIndex(table).items == items
    table.iloc[0, int(places.iloc[0].argmin())] = np.nan
    assert tm.RankIndex(table).items == items


def test_the_items_of_lists_with_ties_all_stay():
    rng = np.random.default_rng(0)
    for items in (3, 4, 6):
        places = pd.DataFrame(rng.integers(items, size=(40, items)), columns=[*"ABCDEF"[:items]])
        for method in ("min", "dense"):
            assert len(tm.RankIndex(places.rank(axis=1, method=method)).items) == items


def test_a_further_column_in_an_update_is_flagged(file, caplog):
    index = tm.RankIndex(file(LAYOUTS["items"]))
    index.update(file("id,Tea,Coffee,Juice,Milk\ndee,2,3,,1\n"))
    assert "'Milk' is not among the columns" in caplog.text


def test_a_table_is_read_once(file, monkeypatch):
    reads, path = [], file("voter,order,Remark\nann,X;Y,\nbob,Y;X,\n,,Checked\n")
    for module in (assembly, rank_lists):
        monkeypatch.setattr(
            module, "read_table", lambda *a, **k: reads.append(a) or read_table(*a, **k)
        )
    assert tm.read_cohort(path).ids.tolist() == ["ann", "bob"]
    tm.RankIndex(path).update(path)
    assert len(reads) == 3


@pytest.mark.parametrize("wrong", [np.array(0.5), np.zeros((2, 2, 2)), len, {"a": None}])
def test_a_wrong_argument_is_bad_input(wrong):
    index = tm.RankIndex(lists := [["a", "b"], ["b", "a"]])
    for call in (tm.RankIndex, tm.RankIndex.load, index.save, index.update, index.remove):
        with pytest.raises(tm.InputError):
            call(wrong)
    for name in ("items", "top"):
        with pytest.raises(tm.InputError):
            tm.RankIndex(lists, **{name: wrong})
    for name in ("queries", "radius", "inner", "method"):
        with pytest.raises(tm.InputError):
            index.within(**{"queries": lists, "radius": 1, name: wrong})


def test_unnamed_rankings_are_told_apart(file):
    config = {"ranking": [{"columns": ["A", "B"]}, {"columns": ["C", "D"]}]}
    index = tm.RankIndex(file("id,A,B,C,D\nx,1,2,1,2\n"), config=config)
    asked = {"ranking 1": ["A", "B"], "ranking 2": ["D", "C"]}
    assert index.nearest([asked], 1).distance.item() == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PREFLIB + "2: 1,2,3\n1: 2,1", "line 6: this order leaves items out"),
        (PREFLIB + "# NUMBER ALTERNATIVES: 4\n3: 1,2,3\n", "ALTERNATIVES is 4"),
        (PREFLIB + "# ALTERNATIVE NAME 2: y\n3: 1,2,3\n", "item 2 is named twice"),
        (PREFLIB.partition("\n")[2] + "9999999: 1,2,3\n", "add the line"),
        (PREFLIB.replace("3", "99999999", 1) + "99999999: 1,2,3\n", "Give from 1 to"),
    ],
)
def test_damaged_preflib(file, text, message):
    with pytest.raises(tm.InputError, match=message):
        tm.read_cohort(file(text, "a.soc"))


def test_choose_then_rank_and_plain_sets(file):
    path = file(
        "id,Seen [A],Seen [B],Seen [C],Seen [D],order\n"
        "x,A,B,,,A;B;C;D\ny,A,B,,,A;B;D;C\nz,A,,C,,C;A\n"
    )
    assert scores(path, config={"ranking": [{"column": "order", "chosen": "Seen"}]})[0, 1] == 100
    sets = {"ranking": [{"column": "Seen"}], "kendall": {"distance": "jaccard"}}
    assert scores(path, config=sets)[0] == pytest.approx([100, 100, 100 / 3])


@pytest.mark.parametrize(("measure", "tied"), [(kendall, False), (kendall, True), (jaccard, True)])
def test_the_model_is_100_times_one_less_the_distance(measure, tied):
    rng = np.random.default_rng(1)
    lists = [random_list(rng, 14, tied) for _ in range(70)]
    table = pd.DataFrame({"id": range(70), "order": list(map(json.dumps, lists))})
    config = {"ranking": [{"column": "order"}], "kendall": {"distance": measure.__name__}}
    found = scores(table, config=config)
    expected = [[100 * float(1 - measure(a, b, 14)) for b in lists] for a in lists[:10]]
    assert found[:10] == pytest.approx(np.array(expected))
    best = tm.recommend(cohort := tm.read_cohort(table, config=config), k=1)
    assert (best.score == found[best.id.astype(int), best.candidate.astype(int)]).all()
    a, b = rng.integers(70, size=(2, 500), dtype=np.int32)
    assert (cohort.scoring({}).scorer(cohort.evidence).pairs(a, b) == found[a, b]).all()


def test_rules_read_a_table_of_people(file):
    people = pd.DataFrame({"id": ["cy", "bob", "ann", "dee"], "site": ["x", "y", "y", "x"]})
    rule = {"rule": [{"kind": "same", "attribute": "site"}]}
    cohort = tm.read_cohort(file(LAYOUTS["items"]), config=rule, people=people, model="kendall")
    matching = tm.match(cohort)
    assert matching.pairs[["a", "b"]].to_numpy().tolist() == [["ann", "bob"]]
    assert sorted(matching.unmatched.id) == ["cy", "dee"]


def test_the_example_config_runs_a_round(cli, tmp_path):
    config, rng = ROOT / "configs" / "rankings.toml", np.random.default_rng(0)
    table = pd.DataFrame(
        {"Email": [f"{k}@example.org" for k in range(40)], "Campus": ["N", "S"] * 20}
    )
    for ranking in read_config(config).ranking:
        table[ranking.column] = [";".join(rng.permutation(ranking.items)) for _ in range(40)]
    table.to_csv(tmp_path / "export.csv", index=False)
    done = cli("match", tmp_path / "export.csv", "--config", config, "--out", tmp_path / "out")
    assert done.status == 0, done.err
    pairs, campus = pd.read_csv(tmp_path / "out" / "matches.csv"), table.set_index("Email").Campus
    assert len(pairs) == 20 and campus[pairs.a].tolist() == campus[pairs.b].tolist()


def test_build_query_and_update(cli, file, tmp_path):
    index, out = tmp_path / "index", tmp_path / "out"

    def ask(*options):
        done = cli("ranks", "query", index, "--out", out, *options)
        assert done.status == 0, done.err
        return (out / "neighbours.csv").read_text().split()[1:]

    assert cli("ranks", "build", file(LAYOUTS["items"]), "--out", index).status == 0
    assert ask("--id", "ann", "-r", 0.2) == ["ann,cy,0.166667"]
    assert ask("--list", "coffee > tea", "-k", 1) == ["1,bob,0"]
    assert ask("--list", "2. tea; 1. coffee", "-k", 1) == ["1,bob,0"]
    assert ask("--all", "--inner", 0.4, "-r", 1) == ["bob,cy,0.5", "cy,bob,0.5"]
    assert ask("--id", "ann", "-r", 0) == []
    changes = file("id,order\nbob,Tea;Coffee;Juice\ndee,Juice;Coffee\n", "changes.csv")
    assert cli("ranks", "update", index, changes, "--remove", "cy").status == 0
    assert ask("--queries", changes, "-r", 0) == ["bob,ann,0", "bob,bob,0", "dee,dee,0"]
    leaving = file("id\nann\ndee\n", "leaving.csv")
    assert cli("ranks", "update", index, "--remove-all", leaving, "--compact").status == 0
    assert tm.RankIndex.load(index).ids.tolist() == ["bob"]
    refused = cli("ranks", "update", index, file("id,order\nbob,Tea;Milk\n"))
    assert refused.status == 2 and "row 2, column 'order': 'Milk' is an unknown" in refused.err


def test_workers_give_what_threads_give(cli, tmp_path):
    made, index = tmp_path / "made", tmp_path / "index"
    assert cli("synth", "ranks", "-n", 600, "--clusters", 3, "--out", made).status == 0
    config = "--config", made / "tigermatch.toml"
    assert (
        cli(
            "ranks", "build", made / "lists.csv", *config, "--shard-size", 250, "--out", index
        ).status
        == 0
    )
    asking = "--all", "-k", 3, "--format", "parquet", "--workers", 1
    assert cli("ranks", "query", index, *asking, "--out", tmp_path / "out").status == 0
    whole = tm.RankIndex(made / "lists.csv")
    found = pd.read_parquet(tmp_path / "out" / "neighbours.parquet")
    pd.testing.assert_frame_equal(found, whole.nearest(ids=whole.ids, k=3))


@pytest.mark.parametrize(
    ("name", "people", "ranked"),
    [
        ("preflib/preflib_cities.soi", 392, 392),
        ("preflib/preflib_shirt.soc", 30, 30),
        ("preflib/preflib_skaters.toc", 9, 9),
        ("exports/surveymonkey_starwars.csv", 1186, 836),
    ],
)
def test_public_data_runs_end_to_end(cli, public_data, tmp_path, name, people, ranked):
    assert cli("match", public_data / name, "--out", tmp_path).status == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["people"], summary["pairs"], summary["blocking_pairs"]) == (
        people,
        ranked // 2,
        0,
    )
    assert cli("ranks", "build", public_data / name, "--out", tmp_path).status == 0
    assert cli("ranks", "query", tmp_path, "--all", "-k", 1, "--out", tmp_path).status == 0
    nearest = pd.read_csv(tmp_path / "neighbours.csv")
    best = tm.recommend(tm.read_cohort(public_data / name), k=1)
    assert len(nearest) == ranked
    assert np.allclose(100 * (1 - nearest.distance), best.score, atol=1e-3)


@pytest.mark.parametrize("layout", ["items", "forms"])
def test_a_closing_markdown_fence_is_nobody(file, layout):
    path = file(f"```csv\n{LAYOUTS[layout]}```\n")
    assert tm.read_cohort(path, model="kendall").ids.tolist() == ["ann", "bob", "cy"]
    assert read_table(path, short_rows=layout == "items", everything=True).rows == 3
