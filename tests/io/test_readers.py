"""What cells mean, in the paper's files and under `[[question]]` tables, and bad input."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from forms import digest, save
from hypothesis import given, settings
from hypothesis import strategies as st

import tigermatch as tm
from tigermatch.config import read_config
from tigermatch.data.answers import PRIORITY
from tigermatch.data.ids import Names
from tigermatch.io.pairs import read_pairs
from tigermatch.io.tables.typed import as_text, cell_text
from tigermatch.text.options import split_cells

PETS = ["Dog", "None", "Tea, no sugar"]
QUESTIONS = [
    {"id": "Q1", "domain": "Values", "responseType": "Likert5", "options": [], "extra": 1},
    {"id": "Q2", "domain": "Lifestyle", "responseType": "MC_SINGLE", "options": PETS},
    {"id": "Q3", "domain": "Social", "responseType": "MC_MULTI", "options": PETS},
    {"id": "Q4", "domain": "Importance Weighting", "responseType": "MC_MULTI"}
    | {"options": ["Shared values", "Similar background", "Social"]},
]


@pytest.fixture
def paper(tmp_path):
    """The answers of one person, who gave these cells."""
    (tmp_path / "questions.json").write_text(json.dumps(QUESTIONS))

    def read(**cells):
        row = {"participantId": "a", "SELF_Q1": 3, "SELF_2": 1, "SELF_Q3": "[1]", "SELF_Q4": ""}
        row |= {"SELF_IMC1": "not scored", **cells}
        path = save(tmp_path / "export.csv", [row, row.values()])
        return tm.read_cohort(path, tmp_path / "questions.json").answers

    return read


def position(answers, column):
    return [question.column for question in answers.questions].index(column)


def accepted(answers, column, person=0):
    """The numbers from 1 of the options that a person accepts."""
    q, sheet = position(answers, column), answers.sheet
    sizes = np.diff(sheet.first_entry)
    start = sum(len(answers.stances[k].centre) * sizes[k] for k in range(q))
    stance = (sheet.stance[person, q] + sheet.first_entry[q] - start) // sizes[q]
    return (np.flatnonzero(answers.stances[q].accepted()[stance]) + 1).tolist()


@pytest.mark.parametrize(
    ("cell", "right"),
    [
        ("", [2, 3, 4]),
        ('{"tol": 0, "note": "x"}', [3]),
        ('{"tol": 999}', [1, 2, 3, 4, 5]),
        ('{"mode": "range", "tol": "Same answer"}', [3]),
        ('{"mode": "range", "tol": "±1 step", "vals": [5]}', [2, 3, 4]),
        ('{"mode": "range", "tol": "±2 steps"}', [1, 2, 3, 4, 5]),
        ('{"mode": "range", "tol": "Any answer"}', [1, 2, 3, 4, 5]),
        ('{"mode": "values", "vals": [1, "5"]}', [1, 5]),
        ('{"acc": []}', [2, 3, 4]),
    ],
)
def test_acceptability_on_a_scale(paper, cell, right):
    assert accepted(paper(ACC_Q1=cell), "Q1") == right


@pytest.mark.parametrize(
    ("own", "cell", "right"),
    [
        ("None", "", [2]),
        ("2", '{"mode": "options", "opts": ["dog", "Tea, no sugar"]}', [1, 3]),
        ("Tea, no sugar", '{"acc": [2]}', [2]),
        ("1", '{"tol": 999}', [1, 2, 3]),
        ("1", '{"tol": 1}', [1]),
    ],
)
def test_acceptability_on_a_choice(paper, own, cell, right):
    assert accepted(paper(SELF_2=own, ACC_2=cell), "Q2") == right


@pytest.mark.parametrize("cell", ['[2, "3"]', '["None", "tea, no sugar"]', "Tea, no sugar, None"])
def test_a_multi_select_by_number_or_text(paper, cell):
    assert accepted(paper(SELF_Q3=cell), "Q3") == [2, 3]


def test_importance_and_priorities(paper):
    def level(**cells):
        answers = paper(**cells)
        return answers.sheet.level[0, position(answers, "Q1")]

    assert [level(IMP_Q1=cell) for cell in (0, "1", "", "50.0", 250)] == [0, 1, 2, 3, 4]
    words = ("Irrelevant", "A little", "somewhat", "Very", "Mandatory")
    assert [level(IMP_LABEL_Q1=word) for word in words] == [0, 1, 2, 3, 4]
    assert level(SELF_Q4='["Shared values"]') == 2 + PRIORITY
    assert level(SELF_Q4="[2, 3]") == 2
    assert level(SELF_Q1="", IMP_Q1=250) == 0


def test_the_papers_export_reads_alike_from_every_source(triads, tmp_path):
    def read(source):
        return digest(tm.read_cohort(source, triads / "questions.json"))

    frame = pd.read_csv(triads / "export.csv", dtype={"participantId": str})  # blanks make floats
    frame.to_parquet(tmp_path / "a.parquet")
    (parts := tmp_path / "parts").mkdir()
    frame[:5].to_parquet(parts / "0.parquet")
    frame[5:].to_csv(parts / "1.csv", index=False)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    others = [frame, frame.set_index("participantId"), parts, *tmp_path.glob("a.*")]
    assert all(read(source) == read(triads / "export.csv") for source in others)


def survey(*questions, **columns):
    config = {"question": questions, "baseline": {"penalty": 0}, "min_overlap": 1}
    return tm.read_cohort(pd.DataFrame(columns), config=config)


def test_ids_are_text(tmp_path):
    path = save(tmp_path / "a.csv", [["id", "q"], ["007", 1], ["7", 1], ["NA", 1], ["None", 1]])
    cohort = tm.read_cohort(path, config={"question": [{"column": "q", "max": 5}]})
    assert list(cohort.ids) == ["007", "7", "NA", "None"]


def test_blanks_are_not_agreement():
    frame = pd.DataFrame({q: [3, 3, 3, 3] if q == "a" else [None, None, 3, 3] for q in "abcd"})
    cohort = tm.read_cohort(frame, config={"question": [{"column": q, "max": 5} for q in frame]})
    assert tm.score_matrix(cohort).count().tolist() == [0, 0, 1, 1]


def test_skipped_answers_and_write_ins_are_blank(caplog):
    question = {"column": "q", "type": "multi", "options": PETS, "skip": ["Rather not, thanks"]}
    cells = ["Dog, a newt", "rather not, thanks", "a newt", "Tea, no sugar"]
    entries = survey(question | {"write_ins": True}, q=cells).answers.sheet.entry
    assert entries.ravel().tolist() == [0b001, 0, 0, 0b100]
    with pytest.raises(tm.InputError, match="row 1, column 'q': 'Dog, a newt' holds 'a newt'"):
        survey(question, q=cells)
    survey(question | {"write_ins": True}, q=["Hund", "Hund", "None"])
    assert "2 of 3 answers to 'q' are outside its `options`" in caplog.text


@settings(max_examples=30)
@given(st.lists(st.integers(-50, 50), min_size=1, max_size=30), st.integers(2, 6))
def test_numbers_are_cut_at_their_quantiles(values, steps):
    entries = survey({"column": "q", "steps": steps}, id=range(len(values) + 1), q=[*values, None])
    middles = [sum((w < v) + (w <= v) for w in values) / (2 * len(values)) for v in values]
    right = [int(middle * steps + 1e-9) + 1 for middle in middles]
    assert entries.answers.sheet.entry.ravel().tolist() == [*right, 0]


def test_a_ranking_gives_each_option_a_scale():
    questions = [{"column": "q", "options": ["a", "b", "c"], "rank_of": o} for o in "ab"]
    sheet = survey(*questions, q=["b;c;a;", "a;c;"]).answers.sheet
    assert (sheet.entry - sheet.first_entry[:-1]).tolist() == [[3, 1], [1, 0]]


def test_a_triad_asked_as_three_columns():
    question = {"column": "q", "max": 5, "accept_column": "ok", "importance_column": "weight"}
    weights = ["Extremely important", "Dealbreaker", ""]
    answers = survey(question, q=[1, 2, 3], ok=["4;5", "3", "Any answer"], weight=weights).answers
    assert [accepted(answers, "q", k) for k in range(3)] == [[4, 5], [3], [1, 2, 3, 4, 5]]
    assert answers.sheet.level.ravel().tolist() == [3, 4, 2]
    with pytest.raises(tm.InputError, match="Set `accept_numbers`"):
        survey(question, q=[1], ok=[2], weight=[""])
    for meaning, right in (("steps", [1, 2, 3]), ("answers", [2])):
        cohort = survey(question | {"accept_numbers": meaning}, q=[1], ok=[2], weight=[""])
        assert accepted(cohort.answers, "q") == right


def test_my_tolerance_of_noise_concerns_your_habits():
    bears = {"column": "bears", "max": 5, "about": "makes", "accept": "at most"}
    cohort = survey(
        bears | {"importance": "Mandatory"},
        {"column": "tidy", "max": 5},
        id=list("abcde"),
        makes=[5, 1, 2, None, 1],
        bears=[1, 5, 2, 5, None],
        tidy=3,
    )
    found = tm.recommend(cohort, k=4)
    pairs = {a + b for a, b in zip(found.id, found.candidate, strict=True) if a < b}
    # a and c bear too little for each other; d hides their habits; e sets no limit.
    assert pairs == {"ab", "ae", "bc", "bd", "be", "ce", "de"}
    assert tm.score_matrix(cohort).loc["a", "b"] == pytest.approx(100)


@pytest.mark.parametrize("model", ["baseline", "pam", "merged"])
def test_every_model_judges_the_other_question(model):
    bears = {"column": "bears", "max": 5, "about": "makes", "accept": "at most"}
    cohort = survey(
        bears,
        {"column": "tidy", "max": 5},
        makes=[1, 1, 5, None, 1],
        bears=[1, 5, 5, 5, None],
        tidy=3,
    )
    scores = tm.score_matrix(cohort, model=model)
    assert scores.loc["1", "2"] > scores.loc["1", "3"]
    assert scores.count().tolist() == [4] * 5


def test_a_choice_about_another_choice_goes_by_its_words():
    has = {"column": "has", "type": "single", "options": ["Cat", "Dog"], "importance": 0}
    likes = {"column": "likes", "type": "multi", "options": ["Dog", "Cat", "Rat"], "about": "has"}
    cohort = survey(has, likes, has=["Cat", "Dog", "Cat"], likes=["Dog", "Cat;Rat", "Cat"])
    assert tm.score_matrix(cohort).loc["1"].tolist()[1:] == [100, 0]


@pytest.mark.parametrize(
    "answers",
    [
        [["Tea, no sugar", "Coffee"], ["Coffee"], ["Tea, no sugar"]],
        [["Tea, no sugar", "Coffee, no sugar"], ["Coffee, no sugar"], ["Tea, no sugar"]],
        [["Yes, Often"], ["Yes, Rarely"], ["No"]],
        [["Birds", "Cats"], ["Cats", "Dogs"], ["Cats"], ["Dogs"]],
        [["Arts (film, dance)", "$1,000 prizes"], ["$1,000 prizes"], ["Arts (film, dance)"]],
    ],
)
def test_options_with_commas_are_inferred(answers):
    assert list(split_cells({", ".join(a): 1 for a in answers}).values()) == answers


IDS = pd.Index(["007", "Kim@x.org", "=lee", "max"], dtype=str)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n007,Kim@x.org\n=lee,max\n",
        "Blocked pairs\n\nOne;Other;Why\n 007 ;kim@x.org;exes\n\n'=lee;MAX;\n007;gone;\n",
        "007,Kim@x.org\n=lee,max",
    ],
)
def test_a_file_of_pairs_as_people_type_it(text, tmp_path):
    (tmp_path / "b.csv").write_text(text)
    assert sorted(read_pairs(tmp_path / "b.csv", Names(IDS), None).tolist()) == [[0, 1], [2, 3]]


def test_an_exclusion_is_not_lost_with_its_leading_zeros(tmp_path):
    (tmp_path / "b.csv").write_text("a,b\n7,max\n")
    with pytest.raises(tm.InputError, match="row 2, column 'a': '7' is not an id, but '007' is"):
        read_pairs(tmp_path / "b.csv", Names(IDS), None)


def test_an_excluded_pair_is_not_matched_in_either_order(triads, tmp_path):
    def pairs(**config):
        cohort = tm.read_cohort(triads / "export.csv", triads / "questions.json", config)
        return tm.match(cohort).pairs[["a", "b"]].to_numpy().tolist()

    best = pairs()[0]
    assert best not in pairs(exclude=save(tmp_path / "b.csv", [["x", "y"], best[::-1]]))


def test_paths_are_relative_to_the_config(tmp_path):
    (tmp_path / "c.toml").write_text('exclude = "b.csv"\nhistory = ["1.csv", "2.csv"]')
    config = read_config(tmp_path / "c.toml")
    assert config.exclude == tmp_path / "b.csv"
    assert config.history == (tmp_path / "1.csv", tmp_path / "2.csv")


def swap(old, new):
    return lambda text: text.replace(old, new, 1)


def add(line):
    return lambda text: f"{text}\n{line}"


BAD = [
    ("export.csv", swap("SELF_Q2,", "SLEF_Q2,"), "no column 'SELF_Q2' .* Did you mean 'SLEF_Q2'"),
    ("export.csv", swap("participantId", "who"), "no column 'id'.*'who'"),
    ("export.csv", swap("0000009", "0000010"), "row 3, .*'0000010' is a duplicate of row 2"),
    ("export.csv", swap("0000009", ""), "row 3, .*the id is blank"),
    ("export.csv", swap("0000009,3", "0000009,6"), "row 3, column 'SELF_Q1': '6' is off the scale"),
    ("export.csv", swap('""tol"": 1}', '""tol"": 1'), "row 2, column 'ACC_Q2': .* is broken JSON"),
    ("export.csv", swap('""tol"": 1}', '""tol"": -1}'), "has the tolerance '-1'"),
    ("export.csv", swap('1}",50', '1}",7'), "column 'IMP_Q2': '7' is not an importance"),
    ("export.csv", swap("0000009,", "0000009,,,1,"), r"row 3 has \d+ cells"),
    ("export.csv", lambda text: text.split("\n")[0], "no rows"),
    ("export.csv", lambda text: text.split("\n")[0] + "\n\n", "no rows"),
    ("export.csv", lambda _: "", "the file is empty"),
    ("export.csv", lambda _: "PK\x03\x04 and no more", "cannot read it as a workbook"),
    ("export.csv", lambda _: "PAR1 and no more", "cannot read this Parquet file"),
    ("questions.json", lambda text: text[:-9], "broken JSON .*line"),
    ("questions.json", lambda _: "[]", "no question to score"),
    ("questions.json", lambda _: "[1]", "expected a list"),
    ("questions.json", swap("Likert5", "Slider"), "question 1: unknown responseType 'Slider'"),
    ("questions.json", swap('"Q2"', '"Q1"'), "'Q1' is listed twice"),
    ("c.toml", add("sead = 1"), "unknown setting 'sead'. Did you mean 'seed'"),
    ("c.toml", add("seed = "), "broken TOML"),
    ("c.toml", add('encoding = "runes"'), "unknown encoding 'runes'"),
    ("c.toml", add('[[question]]\ncolumn = "q"\nmax = 5'), "not both"),
    ("c.toml", lambda _: '[[question]]\ncolumn = "q"', "question 1: give the `options`"),
    ("c.toml", lambda _: '[[question]]\ncolumn = "q"\nmax = 10000000', "2 to 1000 steps"),
]


@pytest.mark.parametrize(("name", "spoil", "message"), BAD)
def test_bad_input_gets_one_error_and_leaves_results_alone(
    name, spoil, message, triads, tmp_path, cli
):
    shutil.copytree(triads, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    (tmp_path / "c.toml").write_text('questions = "questions.json"')
    args = (
        "match",
        tmp_path / "export.csv",
        "--config",
        tmp_path / "c.toml",
        "--out",
        tmp_path / "out",
    )
    assert cli(*args).status == 0
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    (tmp_path / name).write_text(spoil((tmp_path / name).read_text()))
    run = cli(*args)
    assert run.status == 2
    assert re.fullmatch(f"error: .*{re.escape(name)}.*{message}.*\n", run.err)
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_column_of_floats_is_spelt_as_its_single_cells_are():
    rng = np.random.default_rng(0)
    numbers = rng.standard_normal(2000) * 10.0 ** rng.integers(-8, 22, 2000)
    cells = [*numbers.tolist(), *numbers.round().tolist(), -0.0, np.nan, np.inf, None]
    assert as_text(pa.array(cells)).to_pylist() == list(map(cell_text, cells))


@pytest.mark.parametrize("column", ["粮痴秽沉" * 4, "Café ☕ ±±± §§ ¤¤"])
def test_sound_utf8_is_never_taken_for_another_encoding(column, tmp_path):
    (tmp_path / "a.toml").write_text(f'[[question]]\ncolumn = "{column}"\nmax = 5\n', "utf-8")
    assert read_config(tmp_path / "a.toml").question[0].column == column


@pytest.mark.parametrize("top", ["a,b,\n", "Round 1,May,2027\n\nA,B,\n", "", "one,other,\n"])
def test_a_pair_without_a_remark_is_not_lost_as_a_title(tmp_path, top):
    (path := tmp_path / "pairs.csv").write_text(f"{top}p,q,\nr,s,siblings\n")
    if "a,b" in top.lower():
        assert read_pairs(path, Names(pd.Index([*"pqrs"])), None).tolist() == [[0, 1], [2, 3]]
    else:
        with pytest.raises(tm.InputError, match=f"row {1 + bool(top)}: this names two people"):
            read_pairs(path, Names(pd.Index([*"pqrs"])), None)


def test_a_remark_does_not_pass_for_the_header_of_pairs(tmp_path):
    (path := tmp_path / "pairs.csv").write_text("one,other,her,his\np,q,A,C\nr,s,A,B\n")
    assert read_pairs(path, Names(pd.Index([*"pqrs"])), None).tolist() == [[0, 1], [2, 3]]


def test_the_header_of_a_table_of_pairs_is_no_pair(tmp_path):
    ids = pd.Index([*"abc01"])
    (tmp_path / "matches.csv").write_text("a,b,score\nb,c,1\n")
    pd.DataFrame({"0": ["b"], "1": ["c"]}).to_parquet(tmp_path / "pairs.parquet")
    for source in (*tmp_path.iterdir(), [("b", "c")], {"B": "c"}):
        assert read_pairs(source, Names(ids), None).tolist() == [[1, 2]]


@pytest.mark.parametrize("wrong", [5, ["a"], b"a", "a\0"])
@pytest.mark.parametrize("name", ["source", "questions", "config", "people"])
def test_a_wrong_argument_is_bad_input(triads, name, wrong):
    right = {"source": triads / "export.csv", "questions": triads / "questions.json"}
    with pytest.raises(tm.InputError, match="is not a path"):
        tm.read_cohort(**right | {name: wrong})
