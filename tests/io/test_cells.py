"""Answers as people and their tools write them, in the five languages."""

import math

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from forms import save

import tigermatch as tm
from tigermatch.data.questions import Question, importance_level
from tigermatch.io.forms import cells as meanings
from tigermatch.io.tables.table import read_table
from tigermatch.text.cells import selection
from tigermatch.text.numbers import age, band, number, numbers_in
from tigermatch.text.options import split_cells

FAULTS = ROOT / "tests" / "cases" / "faults"


def answers_of(*questions, **columns):
    return tm.read_cohort(pd.DataFrame(columns), config={"question": questions}).answers


def entries(question, cells):
    """For a scale or a choice, each answer's number from 1; for a multi-select, its bits."""
    answers = answers_of({"column": "q", **question}, id=range(len(cells)), q=cells)
    return answers.sheet.entry[:, 0].tolist()


@pytest.mark.parametrize("order", [1, -1])
def test_options_are_inferred_whatever_the_order_of_the_rows(order):
    cells = ["Dog", "cat", "Newt, red", "DOG", "", "Prefer not to say", "2", "2.0"]
    assert entries({"type": "single"}, cells[::order])[::order] == [3, 2, 4, 3, 0, 0, 1, 1]
    cells = ["Tea, no sugar, Coffee", "Coffee", "Tea, no sugar", "Never, ever"]
    found = entries({"type": "multi", "skip": ["Never, ever"]}, cells[::order])
    assert found[::order] == [0b11, 0b01, 0b10, 0]
    assert entries({"type": "multi"}, ["", ""]) == [0, 0]
    assert entries({"type": "multi"}, ["a;b\nc", "a;b", ";"]) == [0b111, 0b011, 0]


def test_inferred_options_include_those_only_accepted_or_judged():
    question = {"column": "q", "type": "single", "accept_column": "ok"}
    accepted = ["Cat, Rat", "Any answer", '{"acc": ["Eel"]}', "Dog, Cat"]
    answers = answers_of(question, q=["Dog", "Cat", "Cat", "Dog"], ok=accepted)
    assert answers.questions[0].options == ("cat", "dog", "eel", "rat")
    likes = {"column": "likes", "type": "multi", "about": "has"}
    answers = answers_of(likes, {"column": "has", "type": "single"}, likes=["a;b"], has=["c"])
    assert answers.questions[0].options == ("a", "b", "c")


def test_inferred_options_reach_no_file(cli, tmp_path):
    rows = [
        f"p{k},{'my axolotl' if k == 0 else ['Dog', 'Cat'][k % 2]},{k % 5 + 1}" for k in range(8)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["id,pet,q", *rows]))
    asked = '[[question]]\ncolumn = "pet"\ntype = "single"\n[[question]]\ncolumn = "q"\nmax = 5'
    (tmp_path / "c.toml").write_text(asked)
    run = cli("match", tmp_path / "a.csv", "--config", tmp_path / "c.toml", "--out", tmp_path / "o")
    written = [path.read_bytes() for path in (tmp_path / "o").rglob("*") if path.is_file()]
    assert (run.status, len(written) > 2) == (0, True)
    assert b"axolotl" not in b"".join([*written, run.out.encode(), run.err.encode()])


def test_free_text_has_too_many_options_to_infer():
    with pytest.raises(tm.InputError, match="more than 1,000 different answers"):
        entries({"type": "single"}, [f"text {k}" for k in range(1001)])


def numbers(cells, **options):
    column = read_table(pd.DataFrame({"q": cells.split(";")}), ["q"]).find("q")
    return numbers_in(column, **options)[column.codes].tolist()


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        ("1.200;1.200.000;950", [1200, 1_200_000, 950]),
        ("1,200;1,200,000", [1200, 1_200_000]),
        ("1.200;1,5", [1200, 1.5]),
        ("1,200;1,5", [1.2, 1.5]),
        ("1,200;1.75", [1200, 1.75]),
        ("0.125;12.345;1.200;-1.500", [0.125, 12.345, 1.2, -1.5]),
        ("1.200;1234.567", [1.2, 1234.567]),
        ("1.200;1.200,5;\u22122.000", [1200, 1200.5, -2000]),
        ("1.200;950 €;R$ 2.500;3,000 EUR", [1200, 950, 2500, 3000]),
        (".5;21 años;21years;1 200;5 %", [0.5, 21, 21, 1200, 5]),
    ],
)
def test_a_column_shows_how_to_read_its_numbers(cells, right):
    assert numbers(cells) == right


@pytest.mark.parametrize("options", [{}, {"lenient": True}, {"scores": True}])
@pytest.mark.parametrize("cells", ["1.200;950", "1,200;1,350", "1.200;1.5;2,5", "1.200 €;1.5 €"])
def test_a_number_that_stays_ambiguous_is_refused(cells, options):
    with pytest.raises(tm.InputError, match=r"row 1, .*a decimal. Write 1200 .* or 1\.2000"):
        numbers(cells, **options)


def test_scores_are_read_as_programs_write_them():
    assert numbers("12.345;1.200", scores=True) == [12.345, 1.2]
    assert numbers("87.125;100", scores=True) == [87.125, 100]
    with pytest.raises(tm.InputError, match="thousands or a decimal"):
        numbers("12.345;1.200")


def test_skipped_cells_and_others_that_are_no_numbers():
    assert np.isnan(numbers("99;none;Keine Angabe;much", skip=["99", "None"], lenient=True)).all()
    with pytest.raises(tm.InputError, match=r"row 2, .*'much' is not a number.*\n.*row 3, .*'1€2'"):
        numbers("1;much;1€2")


def test_numbers_stored_as_numbers_are_never_ambiguous(tmp_path):
    frame = pd.DataFrame({"id": [*"abc"], "q": [1.125, 950, 2.375]})
    frame.to_parquet(tmp_path / "a.parquet")
    book = save(tmp_path / "a.xlsx", [["id", "q"], *frame.to_numpy().tolist(), ["d", "N/A"]])
    for source in (frame, frame.astype(object), tmp_path / "a.parquet", book):
        assert numbers_in(read_table(source, ["q"]).find("q"))[:3].tolist() == [1.125, 950, 2.375]
    typed = save(tmp_path / "b.xlsx", [["q"], ["1.200"], [950]])
    with pytest.raises(tm.InputError, match="thousands or a decimal"):
        numbers_in(read_table(typed, ["q"]).find("q"))


def test_the_case_of_thousands_with_a_dot():
    case = FAULTS / "thousands-dot"
    pairs = tm.match(tm.read_cohort(case / "e.csv", config=case / "t.toml")).pairs
    assert {*pairs.a, *pairs.b} in ({"rich", "mid"}, {"rich", "rich2"}, {"rich2", "mid"})
    assert number("1.200 €") == 1200


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        ("21;21 años;21 Jahre alt;21ans;21 anos de idade;21 years old;21,0", (21, 21)),
        ("18-24;18 a 24 anos;de 18 à 24 ans;18 bis 24 Jahre;entre 18 y 24;18to24", (18, 24)),
        ("65+;65 ou mais;65 años o más;ab 65;65 ans et plus;65 years or older", (65, math.inf)),
        ("17 or younger;bis 17;hasta 17 años;até 17 anos;17 ans ou moins", (-math.inf, 17)),
        (
            "Under 18;unter 18;moins de 18 ans;Menor de 18;menos de 18 anos;<18",
            (-math.inf, math.nextafter(18, 0)),
        ),
        ("Over 65;über 65;plus de 65 ans;más de 65", (math.nextafter(65, 99), math.inf)),
    ],
)
def test_ages_in_five_languages(cells, right):
    assert {age(cell) for cell in cells.split(";")} == {right}


def test_bands_of_money():
    assert band("1.000 - 2.000 €") == band("$1,000-$2,000") == (1000, 2000)


@pytest.mark.parametrize(
    "cell",
    [
        """['Tea, no sugar', "Don't"]""",
        """('Tea, no sugar', "Don't")""",
        """{'Tea, no sugar', "Don't"}""",
        """['Tea, no sugar'\n "Don't"]""",
        r"""[np.str_('Tea,\x20no sugar'), 'Don\'t', nan]""",
        """array(['Tea, no sugar', "Don't"], dtype=object)""",
    ],
)
def test_lists_as_python_writes_them(cell):
    assert split_cells({cell: 1, "Juice": 1})[cell] == ["Tea, no sugar", "Don't"]
    question = {"type": "multi", "options": ["Tea, no sugar", "Juice", "Don't"]}
    cells = [cell, "('Juice',)", "[]", "set()", "[1 2]"]
    assert entries(question, cells) == [0b101, 0b010, 0, 0, 0b011]
    accepted = meanings.limits(Question(column="q", **question), False, cell)
    assert accepted.places == (0, 2)


def test_brackets_in_an_answer_make_no_list():
    assert selection("(none);[other] x", ()) == ["(none)", "[other] x"]
    assert selection("[a] x;b", ["[a] x", "b"]) == ["[a] x", "b"]


def test_the_case_of_lists_from_pandas():
    config = {
        "model": "pam",
        "rule": [{"kind": "overlap", "attribute": "Availability"}],
        "question": [{"column": "How chatty are you?", "max": 5}],
    }
    pairs = tm.match(tm.read_cohort(FAULTS / "python-list-cells" / "form.csv", config=config)).pairs
    assert sorted(map(sorted, zip(pairs.a, pairs.b, strict=True))) == [["ana", "bo"], ["cy", "di"]]


def test_no_opinion_on_a_scale_is_a_blank_unless_it_is_an_option():
    cells = ["2", "No opinion", "Prefer not to say", "Weiß nicht", "Je ne sais pas", "N/A"]
    assert entries({"max": 5}, cells) == [2, 0, 0, 0, 0, 0]
    assert entries({"steps": 2}, cells) == [2, 0, 0, 0, 0, 0]
    assert entries({"options": ["No", "Not sure", "Yes"]}, ["Not sure", "No opinion"]) == [2, 0]
    with pytest.raises(tm.InputError, match="'No opinion' is not among the options"):
        entries({"type": "single", "options": ["a", "b"]}, ["No opinion"])


def test_a_repeated_option_counts_once_and_takes_the_better_place():
    assert entries({"type": "multi", "options": [*"abc"]}, ["a;c;A"]) == [0b101]
    cells = ["b;a;b", "a;a;b", "No opinion", "c;N/A;b;"]
    assert entries({"options": [*"abc"], "rank_of": "b"}, cells) == [1, 2, 0, 2]


@pytest.mark.parametrize(
    "words",
    [
        "Not at all important;Not very important;Important;Extremely important;Deal-breaker",
        "Nada importante;Poco importante;Algo;Muy importante;Obligatorio",
        "Unwichtig;Ein wenig;Wichtig;Äußerst wichtig;Zwingend",
        "Pas du tout important;Un peu;Assez important;Très important;Rédhibitoire",
        "Irrelevante;Um pouco;Importante;Extremamente importante;Obrigatório",
    ],
)
def test_importances_in_five_languages(words):
    assert list(map(importance_level, words.split(";"))) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "words",
    [
        "Same answer;within ±1 step;+/-2steps;Any answer",
        "La misma respuesta;±1 paso;±2 pasos;Cualquier respuesta",
        "Gleiche Antwort;±1 Stufe;bis zu 2 Schritte;Jede Antwort",
        "Même réponse;±1 cran;± 2 crans;N\u2019importe quelle réponse",
        "A mesma resposta;±1 passo;até 2 passos;Qualquer resposta",
    ],
)
def test_tolerances_in_five_languages(words):
    question = Question(column="q", max=5)
    found = [meanings.limits(question, True, cell).tolerance for cell in words.split(";")]
    assert found == [0, 1, 2, meanings.ANY_ANSWER]


def test_one_run_reports_the_faulty_rows_of_every_column():
    triad = {"column": "q", "max": 5, "accept_column": "ok", "importance_column": "weight"}
    others = {"column": "km", "steps": 2}, {"column": "gone", "type": "single"}
    columns = {"q": [9, 1, 9], "ok": ["", "near", ""], "weight": ["", "", "7"], "km": [1, "far", 2]}
    with pytest.raises(tm.InputError) as caught:
        answers_of(triad, *others, **columns)
    places = ["no column 'gone'", "row 1, column 'q'", "row 2, column 'ok'"]
    places += ["row 3, column 'weight'", "row 2, column 'km'"]
    lines = str(caught.value).splitlines()
    assert all(place in line for place, line in zip(places, lines, strict=True))
    assert "The same in row 3." in lines[1]
