"""Answers as people and their tools write them, in the five languages."""

import pandas as pd
import pytest

import tigermatch as tm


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
