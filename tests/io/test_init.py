"""`tigermatch init`: from an export alone to a config that runs."""

import json
import re
import tomllib
from collections import Counter

import forms
import pandas as pd
import pytest
from drafts import PLAIN, finding
from forms import AGREEMENT, save
from hypothesis import given, settings
from hypothesis import strategies as st

import tigermatch as tm
from tigermatch.io.drafting.draft import Draft
from tigermatch.io.drafting.findings import Role
from tigermatch.io.drafting.scales import completed, in_order
from tigermatch.io.drafting.survey import survey
from tigermatch.io.tables.table import read_table

PEOPLE = forms.invented()


@pytest.mark.parametrize("name", forms.LAYOUTS)
def test_every_tools_layout_gives_the_same_scores(name, init, tmp_path):
    draft = init(save(tmp_path / name, forms.LAYOUTS[name](PEOPLE)), "--for", "dating")
    right = tm.read_cohort(pd.DataFrame(PEOPLE), config=forms.CONFIG | {"model": "pam"})
    pd.testing.assert_frame_equal(tm.score_matrix(draft.cohort), tm.score_matrix(right))
    pd.testing.assert_frame_equal(tm.match(draft.cohort).pairs, tm.match(right).pairs)
    assert draft.rules["seeks"] == {"attribute": "Gender", "wants": forms.SEEKING}
    assert "Tell us about yourself: free text" in draft.out
    assert "person1@" not in draft.text + draft.out + draft.err


@pytest.mark.parametrize(
    "words",
    [
        "Strongly disagree|Disagree|Somewhat disagree|Neither|Slightly agree|Agree",
        "Very unlikely|Unlikely|Neutral|Likely|Very likely",
        "Not at all important|Slightly important|Moderately important|Important|Very important",
        "Not tidy|Somewhat tidy|Very tidy",
        "Very conservative|Conservative|Moderate|Liberal|Very liberal",
        "Never|Seldom|Sometimes|Usually|Always",
        "Never|Less than once a month|Monthly|A few times a month|Weekly|2-3 times a week|Daily",
        "Less than 6 months|6-12 months|1-2 years|More than 2 years",
        "Before 10pm|10pm-11pm|11-12am|Midnight to 1am|After 1am",
        "6:30:00 AM|7:00:00 AM|Noon|14:00",
        "Under $900|$900 - $9,999|$10k+",
        "1 - Not me|2|3|10 - Just like me",
    ],
)
def test_the_words_of_a_scale_are_put_in_order(words):
    assert in_order(sorted(words.split("|"))) == words.split("|")


@pytest.mark.parametrize(
    "words", ["Dog|Cat|None", "Hall 1|Hall 2", "Mon 9am|Tue 1pm", "Red|Very loud|Blue"]
)
def test_other_words_have_no_order(words):
    assert in_order(words.split("|")) is None


def test_a_scale_keeps_the_steps_that_nobody_chose():
    assert completed(["Disagree", "Neutral", "Strongly agree"], []) == AGREEMENT
    assert completed(["Disagree", "Agree"], [AGREEMENT]) == AGREEMENT
    four = [word for word in AGREEMENT if word != "Neutral"]
    assert completed(four, [four]) == four


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        ({"2": 5, "4": 5, "N/A": 1}, {"min": 1, "max": 5}),
        ({"0": 5, "8": 5}, {"min": 0, "max": 10}),
        ({"160": 5, "171,5": 5, "180": 9, "tall": 1}, {"steps": 5, "write_ins": True}),
        ({"Yes": 7, "no": 1, "No": 4}, {"type": "single", "options": ["No", "Yes"]}),
        ({"Dog": 6, "Cat": 5, "Newt": 1}, {"type": "single"}),
        (
            {"Dog": 20, "Cat": 20, "My newt": 1, "A rock": 1, "Ask Kim": 1},
            {"type": "single", "options": ["Cat", "Dog"], "write_ins": True},
        ),
        (
            {"1,2": 5, "2": 5, "1,2,3": 2, "3": 1},
            {"type": "multi", "options": ["1", "2", "3"]},
        ),
        ({"a;b;c;": 2, "c;a;b;": 2, "b;c;a;": 2}, {"options": ["a", "b", "c"], "rank_of": "a"}),
        ({f"I like {k} things, really": 1 for k in range(30)}, None),
        ({f"+44 20 7946 {k:04}": 1 for k in range(30)}, None),
        ({"2031-04-05": 9, "2031-04-06": 9}, None),
        ({f"{k:,}": 2 for k in range(500, 3000, 100)}, None),
        ({str(k): 1 for k in range(1, 30)}, None),
        ({"I agree": 30}, None),
    ],
)
def test_kinds_of_question(cells, settings):
    found = finding("Topic", list(Counter(cells).elements()))
    assert (found.question if found.scored else None) == (
        settings and {"column": found.name} | settings
    )


@pytest.mark.parametrize(
    ("name", "cell", "role"),
    [
        ("Student ID", "s{}", Role.ID),
        ("Username", "a{}@x.org", Role.EMAIL),
        ("What is your first name?", "Kim", Role.NAME),
        ("I am interested in", "Men;Women", Role.SEEKING),
        ("Preferred gender of roommate", "Female", Role.SEEKING),
        ("Your name please", "Kim", Role.NAME),
        ("Your age", "18-24", Role.AGE),
        ("Youngest you would date", "21", Role.LEAST_AGE),
        ("partner_age_max", "31", Role.MOST_AGE),
        ("When are you available?", "Mon 9am", Role.SLOTS),
        ("When are you UNAVAILABLE?", "Mon 9am", None),
        ("No.", "{}", Role.RECORD_NUMBER),
        ("I fear old age", "4", None),
        ("Cats or dogs?", "Both", None),
        ("I am always on my phone", "Agree", None),
        ("How do you spend your free time?", "Night walks", None),
    ],
)
def test_columns_that_are_not_questions(name, cell, role):
    cells = [cell.format(k) for k in range(12)]
    assert finding(name, cells, Age=[20], Gender=["Man"]).role is role


def test_triads_asked_as_three_columns(init):
    draft = init(
        **{
            "Do you smoke?": ["No", "Socially"],
            "Which answers would you accept?": ["No", "No;Socially;Daily", "Any answer"],
            "How important is this to you?": ["Mandatory", "A little", "Very"],
            "Early [Acceptable]": ["±1 step", "Same answer"],
            "Early [Importance]": ["Not important", "Very important"],
            "How important is it to you to travel?": ["Not important", "Very important"],
            "Career importance": ["Not important", "Very important"],
        }
    )
    assert draft.config["model"] == "baseline"
    assert list(draft.questions) == [
        *PLAIN,
        "Do you smoke?",
        "How important is it to you to travel?",
        "Career importance",
    ]
    assert draft.questions["Do you smoke?"] == {
        "column": "Do you smoke?",
        "type": "single",
        "accept_column": "Which answers would you accept?",
        "importance_column": "How important is this to you?",
    }
    assert draft.questions["Early"]["accept_column"] == "Early [Acceptable]"
    assert draft.questions["Early"]["importance_column"] == "Early [Importance]"


def test_the_papers_export_goes_by_its_questions_json(init, triads):
    draft = init(triads / "export.csv")
    right = tm.read_cohort(triads / "export.csv", triads / "questions.json")
    assert forms.digest(draft.cohort) == forms.digest(right)


def test_own_answers_alone_choose_pam(init):
    assert init().config["model"] == "pam"


def test_minors_are_kept_from_adults_and_age_is_not_scored(init):
    draft = init(Age=[16, 30, 17, 18, "", "old enough"])
    assert draft.rules == {"minors": {"attribute": "Age", "write_ins": True}}
    assert "kept apart" in draft.out
    assert "old enough" not in draft.text
    assert list(draft.questions) == list(PLAIN)
    pairs = tm.match(draft.cohort).pairs
    assert len(pairs) == 4
    assert (pairs.a.astype(int) % 2 == pairs.b.astype(int) % 2).all()


def test_own_limits_of_age_and_time_slots_give_rules(init):
    limits = {"Minimum age": [18, 20], "Maximum age": [30, ""], "Availability": ["Mon;Tue", "Mon"]}
    rules = init(Age=[21, 25, 28], **limits).rules
    assert rules["within"] == {
        "attribute": "Age",
        "min_column": "Minimum age",
        "max_column": "Maximum age",
        "write_ins": True,
    }
    assert rules["overlap"] == {"attribute": "Availability"}


def test_seeking_is_told_from_gender_by_its_lists(init):
    rules = init(Me=["Male", "Female"], Them=["Male;Female", "Male"]).rules
    assert rules == {"seeks": {"attribute": "Me", "wants": "Them"}}


def test_gender_alone_is_not_scored_and_its_rule_is_commented_out(init):
    draft = init(Gender=["Female", "Male"])
    assert not draft.rules
    assert list(draft.questions) == list(PLAIN)
    assert '# [[rule]]\n# kind = "same"\n# attribute = "Gender"' in draft.text


@pytest.mark.parametrize("purpose", ["dating", "mentoring"])
def test_a_purpose_refuses_a_file_without_its_columns(purpose, init, tmp_path):
    draft = init(None, "--for", purpose, Gender=["Female", "Male"])
    assert draft.status == 2
    assert f"{purpose} needs a column" in draft.err
    assert not list(tmp_path.glob("*.toml"))


def test_roommates(init):
    draft = init(None, "--for", "roommates", **{"Do you smoke?": ["Yes", "No"]})
    assert draft.config["solver"] == "place-everyone"
    assert draft.rules == {"same": {"attribute": "Do you smoke?"}}


def test_mentoring(init):
    roles = ["I want to be a mentor", "I am looking for a mentor", "I am looking for a mentor"]
    draft = init(None, "--for", "mentoring", Role=roles, **{"How many mentees?": [2, "", ""]})
    assert draft.rules == {"sides": {"attribute": "Role", "sides": roles[:2]}}
    assert draft.config["capacity"] == "How many mentees?"
    assert draft.config["solver"] == "place-everyone"
    config = tomllib.loads(re.sub(r"(?m)^# (minimum|even_loads) =", r"\1 =", draft.text))
    pairs = tm.match(tm.read_cohort(draft.source, config=config)).pairs
    assert (config["minimum"], config["even_loads"], len(pairs)) == ({roles[0]: 1}, True, 8)
    assert list(draft.questions) == list(PLAIN)


def test_someone_who_submits_twice_counts_once(init, tmp_path):
    again = PEOPLE[0] | {"Your email": " Person0@example.org"}
    for name in ("google.csv", "microsoft.xlsx"):
        draft = init(save(tmp_path / name, forms.LAYOUTS[name]([*PEOPLE, again])))
        assert len(draft.cohort) == len(PEOPLE)
        assert draft.err.count("replaces row 2") == 1


def test_a_row_of_totals_or_units_is_not_taken_for_a_person(init, tmp_path):
    header, *rows = forms.google(PEOPLE)
    units, totals = [""] * 11 + ["km", ""], ["Total"] + [""] * 10 + [1800, ""]
    assert "row 2, " in init(save(tmp_path / "a.csv", [header, units, *rows])).err
    assert "a row of sums" in init(save(tmp_path / "a.csv", [header, *rows, totals])).err


def test_an_edited_config_is_never_overwritten(init):
    path = init().path
    assert init().status == 0
    path.write_text("seed = 7\n")
    assert init().status == 2
    assert path.read_text() == "seed = 7\n"


def test_text_from_the_export_stays_text(init):
    name, options = (
        'The odd "one"\nseed = 7\x1b[2J \\',
        ['"]\nseed = 8', "back\\slash \x7f'''", "🦊"],
    )
    draft = init(
        **{
            name: [*options[1:], "x"],
            "Age": [20],
            f"{name} again": [""],
            "Quoted": [json.dumps(options[:1])],
        }
    )
    assert "seed" not in draft.config
    assert list(draft.questions.values())[2]["options"] == [options[1], "x", options[2]]
    assert "\x1b" not in draft.text + draft.out


HEADERS = (
    "|Age|Gender|Seeking|Maximum age|Role|Availability|Smoker|Q|Q [a]|Q [b]|Q [Acceptable]"
    "|Q [Importance]"
)
CELLS = (
    '|1|2|3,0|7|17|45|1.5|1,200|-|N/A|18-24|1;2|a|A|b|a, b|b;a;|;|["a"]|[1]|{}|Agree|Disagree'
    "|Never|Yes|Woman|Men|Both|Mentor|Mentee|Mon, 9am|Very|Mandatory|±1 step|Any answer|a (b, c)"
)
COLUMNS = st.lists(st.sampled_from(CELLS.split("|")), min_size=1, max_size=5).flatmap(
    lambda some: st.lists(st.sampled_from(some), min_size=12, max_size=12)
)


@settings(max_examples=100)
@given(st.dictionaries(st.sampled_from(HEADERS.split("|")), COLUMNS))
def test_whatever_is_drafted_runs(columns):
    frame = pd.DataFrame(PLAIN | columns)
    form = survey(read_table(frame, everything=True), "roommates")
    draft = Draft(form, None, None)
    assert len(tomllib.loads(draft.text()).get("undecided", ())) == len(form.undecided)
    assert len(tm.read_cohort(frame, config=tomllib.loads(draft.text(undecided=False)))) == 12


def test_every_commented_setting_can_be_switched_on(init, tmp_path):
    draft = init(
        None,
        "--for",
        "friends",
        Email=[f"{k}@x.org" for k in range(12)],
        Gender=["F", "M"],
        Age=[20, ""],
    )
    lines = [
        line[2:] if re.match(r"# (\[|\w+ = )", line) else line for line in draft.text.split("\n")
    ]
    config = tm.read_cohort(tmp_path / "export.csv", config=tomllib.loads("\n".join(lines))).config
    assert [rule.kind for rule in config.rule] == ["same", "minors", "within"]
    assert config.trios
    assert config.mail.contact == ("Email",)


@pytest.mark.parametrize(
    ("name", "people", "questions"),
    [
        ("young_people_survey.csv", 1010, 148),
        ("exports/google_sheets_netdevops.tsv", 293, 58),
        ("exports/surveymonkey_starwars.csv", 1186, 30),
        ("exports/typeform_stacks.csv", 69, 37),
    ],
)
def test_real_exports_go_through_init_and_match(
    name, people, questions, public_data, init, cli, tmp_path
):
    draft = init(public_data / name)
    assert (len(draft.cohort), len(draft.questions)) == (people, questions)
    assert (
        cli("match", public_data / name, "--config", draft.path, "--out", tmp_path / "out").status
        == 0
    )
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["blocking_pairs"] == 0
    assert summary["match_rate"] > 0.65
    if "young" in name:
        minor = pd.read_csv(public_data / name).Age.to_numpy() < 18
        pairs = pd.read_csv(tmp_path / "out" / "matches.csv")
        assert (minor[pairs.a - 1] == minor[pairs.b - 1]).all()
        assert minor[pairs.a - 1].sum() == 46


def test_real_headers_without_rows_are_refused(public_data, init):
    runs = [init(path) for path in (public_data / "exports").glob("headers_only_*")]
    assert [(run.status, "no rows" in run.err) for run in runs] == [(2, True)] * 3
