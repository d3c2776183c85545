"""`tigermatch init` acts on what it is sure of, and asks about whatever else could hurt."""

import os
import pty
import re
import subprocess
import sys
import tomllib

import pandas as pd
import pytest
from conftest import ROOT
from drafts import EMAILS, NAMES, PLAIN, finding, settled, surveyed
from forms import AGREEMENT, save

import tigermatch as tm
from tigermatch.io.drafting.choices import choices
from tigermatch.io.drafting.findings import Role
from tigermatch.text.words import LANGUAGES, bare, meanings, pattern

FAULTS = ROOT / "tests/cases/faults"
AGES = [19, 22, 15, 30, 21, 17, 25, 19, 41, 20, 23, 18]
YES_NO, NEARLY_ALL = ["Yes", "No", "No"], ["No", *["Yes"] * 11]
WHO = {"Email": EMAILS, "Name": NAMES}
ONE_NAMED = [NAMES[3], *[""] * 11]


@pytest.mark.parametrize(
    ("header", "cells", "role"),
    [
        ("Years on this planet", AGES, Role.AGE),
        ("Ile masz lat?", AGES, Role.AGE),
        ("Q7", AGES, Role.AGE),
        ("Leeftijd", ["16-17 jaar", "18-24 jaar", "25-34 jaar"], Role.AGE),
        ("Trips around the sun", range(14, 26), Role.AGE),
        ("Age", [1, 2, 3, 2], Role.AGE),
        ("Age", [2001, 2011, 1999], Role.BIRTH),
        ("Syntymäpäivä", ["3.4.2001", "25.12.2011", "1.1.1999"], Role.BIRTH),
        ("Can you legally vote as an adult?", YES_NO, Role.OF_AGE),
        ("Happy for your number to go to your match?", YES_NO, Role.CONTACT),
        ("Shall the other person learn who you are?", YES_NO, Role.CONTACT),
        ("Count this entry in the draw", YES_NO, Role.TAKE_PART),
        ("Have you signed the waiver?", NEARLY_ALL, Role.TAKE_PART),
        ("Waiver", NEARLY_ALL, Role.TAKE_PART),
        ("Q12", YES_NO, Role.CONTACT),
        ("One more thing", ["Share my details", "Keep them private"], Role.CONTACT),
        ("Small print", ["I understand and accept", "I understand and accept", ""], Role.TAKE_PART),
        ("Leave me out this time", ["x", *[""] * 11], Role.OPT_OUT),
        ("I do not agree to take part", YES_NO, Role.OPT_OUT),
        ("I consent to photographs", NEARLY_ALL, Role.TAKE_PART),
        ("Is smoking a deal-breaker?", YES_NO, Role.DEAL_BREAKER),
        ("Smokers are out of the question", YES_NO, Role.DEAL_BREAKER),
        ("Could you live with a smoker?", YES_NO, Role.DEAL_BREAKER),
        ("Is smoking acceptable?", YES_NO, Role.DEAL_BREAKER),
        ("Do you have a problem with cats?", YES_NO, Role.DEAL_BREAKER),
        ("Roommate's habits", ["Non-smoker only", "No preference"], Role.DEAL_BREAKER),
        (
            "Any deal-breakers?",
            [f"I could never abide thing {k}" for k in range(12)],
            Role.DEAL_BREAKER,
        ),
        ("Somebody special", ONE_NAMED, Role.REQUEST),
        ("Kogo wolisz unikać?", [EMAILS[5], *[""] * 11], Role.AVOID),
        ("Who would you hate to get?", ["Dina", "Kai", "", "nobody"], Role.AVOID),
        ("Anything else?", ["Please not Bo Birch, we have history", "", "Ta!"], Role.AVOID),
        ("Names of people you would not like on your team", [""], Role.AVOID),
        ("Pick some", ["Monday;Friday", "Friday", "Tuesday;Monday"], Role.SLOTS),
        ("Quand ?", ["lundi soir", "mardi matin"], Role.SLOTS),
        ("When are you UNAVAILABLE?", ["Mon 9am;Tue 1pm", "Tue 1pm"], Role.BUSY),
        ("Backup", [f"other{k}@example.net" for k in range(12)], Role.EMAIL),
        ("Tick to go on", ["Disagree", *["Agree"] * 11], Role.TAKE_PART),
        ("Attending", ["No", *["Yes"] * 5], Role.TAKE_PART),
        ("Status", ["Paused", *["Active"] * 5], Role.TAKE_PART),
        ("RSVP", ["Going", "Not going"], Role.TAKE_PART),
        ("¿Te apuntas?", ["Paso", *["Claro"] * 5], Role.TAKE_PART),
        ("I agree to take part", ["Yes", "Yes, next term"], Role.TAKE_PART),
        ("Geboortedag", ["15.03.10", "16.04.99", "17.05.01"], Role.BIRTH),
        ("生年月日", ["2010年3月5日", "1999年12月1日"], Role.BIRTH),
        ("Where are you now?", ["Year 10", "University"], Role.OF_AGE),
        ("Age in months", range(180, 300, 10), Role.AGE),
        ("Anything else?", ["Do not put me with Dina, my ex", *[""] * 11], Role.AVOID),
        ("Liever niet", ["Cedar", "Damson", "Elm", "Fir", *[""] * 8], Role.AVOID),
        ("Which genders would you NOT like to meet?", ["Women", "Men"], Role.SEEKING),
        ("When are you least available?", ["Monday", "Friday"], Role.BUSY),
        ("Which one are you coming to?", ["3 October", "10 October"], Role.SLOTS),
        ("Wanneer kun je?", ["maandag;dinsdag", "dinsdag"], Role.SLOTS),
        ("How to reach you", ["Mail", "Chat", "Post", "Do not share my details"], Role.CONTACT),
        ("I am happy for my email to be shared with my match", AGREEMENT, Role.CONTACT),
        ("How about living with a cat?", ["Fine", "So-so", "Absolutely not"], Role.DEAL_BREAKER),
        ("Which term do you need?", ["Fall", "Spring", "Summer"], Role.SLOTS),
        ("When could you meet?", [f"most evenings after {k} pm" for k in range(12)], Role.SLOTS),
        ("Which squad are you in?", ["U16", "Seniors", "Masters", "U18"], Role.OF_AGE),
        ("Comments", ["Please remove me", "Good luck", *[""] * 10], Role.OPT_OUT),
        ("Notes", ["pls dont put me with hana", "Good luck", *[""] * 10], Role.AVOID),
        ("Days", ["M;W", "T;Th", "M;F"], Role.SLOTS),
        ("What can you not live with?", ["Smoke;Pets", "Pets", "Noise"], Role.DEAL_BREAKER),
        ("Age range you'd like", ["18-24", "25-30"], Role.AGE_WISH),
    ],
)
def test_a_column_that_could_hurt_is_neither_scored_nor_dropped(header, cells, role):
    found = finding(header, cells, **WHO, **{"Do you smoke?": ["Yes", "No"]})
    assert role in found.doubts
    assert not found.scored


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Do you smoke?", YES_NO),
        ("Do you want children?", ["Yes", "No", "Not sure"]),
        ("Have you ever been camping?", YES_NO),
        ("Vegetarian", YES_NO),
        ("Cats or dogs?", ["Cats", "Dogs"]),
        ("Hours of sport a week", AGES),
        ("How much do you like jazz?", [0, 100, 35, 50, 72, 20]),
        ("Years in this city", AGES),
        ("My partner must make me laugh", AGREEMENT),
        ("We should share everything", ["Agree", "Strongly agree", "Neutral"]),
        ("Consent matters more than romance", AGREEMENT),
        ("How important is your partner's age?", [1, 2, 3, 4, 5]),
        ("When do you go to bed?", ["10pm", "11pm", "1am"]),
        ("What do you look for in a partner?", ["Wit;Looks", "Wit", "Money;Wit"]),
        ("Left or right handed?", ["Left", *["Right"] * 5]),
        ("Sociability", [1, 2, 2, 2]),
        ("Ideal holiday", ["Beach", "Beach", "Beach", "City"]),
        ("I feel older than my peers", [1, 2, 3, 4, 5]),
        ("Which role do you take in a team?", ["Leader", "Helper"]),
    ],
)
def test_an_ordinary_question_is_scored_without_asking(header, cells):
    assert finding(header, cells, "friends", **WHO, Age=[20, 21]).scored


@pytest.mark.parametrize(
    ("header", "cells", "role"),
    [
        ("¿Cuántos años tienes?", AGES, Role.AGE),
        ("Quel est votre âge ?", ["moins de 18 ans", "18-24 ans"], Role.AGE),
        ("Idade (anos)", AGES, Role.AGE),
        ("Ich bin", ["weiblich", "männlich", "divers"], Role.GENDER),
        ("Are you 18 or over?", ["Yes"], Role.OF_AGE),
        ("I agree to take part", ["Yes"], Role.TAKE_PART),
        ("May we share your contact details with your match?", YES_NO, Role.CONTACT),
        ("Do not contact me", [""], Role.OPT_OUT),
        ("Who would you rather not meet?", ONE_NAMED, Role.AVOID),
        ("Who would you rather not meet?", ["No", "None", "No", NAMES[0], *["No"] * 8], Role.AVOID),
        ("Who would you rather not meet?", ["Zed Outsider", *["N/A"] * 11], Role.AVOID),
        ("Who would you like to be paired with?", [""], Role.REQUEST),
        ("When are you available?", ["Week 1;Week 2", "Week 2"], Role.SLOTS),
        ("Do you smoke? [Deal-breaker]", YES_NO, Role.DEAL_BREAKER),
        ("Wann hast du Zeit?", ["Montag;Freitag", "Freitag"], Role.SLOTS),
        ("Entry", range(1, 13), Role.RECORD_NUMBER),
        ("Entry", [*range(1, 7), *range(9, 15)], Role.RECORD_NUMBER),
    ],
)
def test_a_column_that_is_worded_as_known_needs_no_question(header, cells, role):
    found = finding(header, cells, **WHO, **{"Do you smoke?": ["Yes", "No"]})
    assert (found.role, found.doubts) == (role, [])


def test_sides_are_asked_about_only_for_mentoring():
    years = {"Which describes you?": ["Alumna", "Student", "Student"]}
    assert surveyed(PLAIN | years, "mentoring").findings[-1].doubts == [Role.SIDE]
    assert surveyed(PLAIN | years, "friends").findings[-1].scored


def test_last_years_side_is_not_taken_for_this_years():
    columns = {"Last year you were a": ["Mentor", "Mentee"], "Now": ["Give", "Get", "Get"]}
    assert [f.doubts for f in surveyed(PLAIN | columns, "mentoring").undecided] == [[Role.SIDE]] * 2


@pytest.mark.parametrize("cells", [["Ms", "Mr"], ["she/her", "he/him"], ["Nainen", "Mies"]])
def test_for_roommates_a_column_that_may_tell_the_gender_is_asked_about(cells):
    assert Role.GENDER in finding("Title", cells, "roommates").doubts


def test_a_block_list_of_short_ids_is_not_scored():
    blocks = [102, "", "", 105, "", "", 108, "", "", 111, "", ""]
    assert Role.AVOID in finding("Apart", blocks, ID=range(101, 113)).doubts


@pytest.mark.parametrize("headers", [["Who are you?"], ["First name", "Last name"]])
def test_without_an_address_a_name_that_stands_twice_is_asked_about(headers):
    names = [name.split(" ", len(headers) - 1) for name in [*NAMES[:11], NAMES[0]]]
    form = surveyed(PLAIN | dict(zip(headers, zip(*names, strict=True), strict=True)))
    assert [found.name for found in form.undecided] == headers[-1:]


def test_a_faulty_cell_is_reported_and_the_draft_is_written_without_it(init):
    capacities = {"How many mentees can you take?": ["2 or 3", "", *[2, ""] * 5]}
    draft = init(None, "--for", "mentoring", Role=["Mentor", "Mentee"], **capacities)
    assert "'2 or 3' is not a capacity" in draft.err
    assert "NOT READY" in draft.err
    assert "2 or 3" not in draft.text


def test_a_no_in_a_comment_box_refuses_nothing():
    assert finding("Anything else?", ["no", "Nope", "Good luck", *[""] * 9]).doubts == []


def test_a_wish_that_most_left_blank_is_optional(init):
    wishes = {"Gender": ["Woman", "Man"], "Gender preference": ["Women", *[""] * 5]}
    pairs = tm.match(init(**wishes).cohort).pairs[["a", "b"]].astype(int) - 1
    theirs = pairs[(pairs % 6 == 0).any(axis=1)]
    assert len(pairs) == 6
    assert (theirs % 2 == 0).all(axis=None)


def test_none_of_these_is_no_shared_slot(init):
    draft = init(**{"When are you available?": ["Monday", "Friday", "None of these suit me"]})
    assert len(tm.match(draft.cohort).pairs) == 4


def test_free_text_is_no_side():
    hopes = [f"I {'need a' if k % 2 else 'love to'} mentor, reason {k}" for k in range(12)]
    assert finding("Why are you here?", hopes, "mentoring").role is None


def test_a_question_that_one_side_alone_answered_is_named_and_not_scored(init):
    draft = init(None, "--for", "mentoring", Role=["Mentor", "Mentee"], Nerves=["", 1, "", 4])
    assert list(draft.questions) == list(PLAIN)
    assert "Nerves: answered by mentees alone" in draft.out


@pytest.mark.parametrize(
    "form",
    [
        ("Género|Busco|Edad|Me gusta el orden", "Mujer|Hombre", "Hombres|Mujeres",
         "Totalmente en desacuerdo|En desacuerdo|Neutral|De acuerdo|Totalmente de acuerdo"),
        ("Sexo|Busco|Edad|¿Cuánto cocinas?", "M|H", "Hombres|Mujeres",
         "Nunca|Casi nunca|A veces|Siempre"),
        ("Geschlecht|Ich suche|Wie alt bist du?|Ich mag Ordnung", "Frau|Mann", "Männer|Frauen",
         "Trifft nicht zu|Trifft eher nicht zu|Teils/teils|Trifft eher zu|Trifft voll zu"),
        ("Genre|Je cherche|Âge|L'ordre compte pour moi", "Femme|Homme", "Des hommes|Des femmes",
         "Pas du tout important|Peu important|Important|Très important"),
        ("Gênero|Procuro|Idade|Gosto de cozinhar", "Feminino|Masculino", "Homens|Mulheres",
         "Nunca|Uma vez por mês|Duas vezes por semana|Todos os dias"),
    ],
    ids=lambda form: form[0],
)  # fmt: skip
def test_a_dating_form_in_another_language_runs_with_no_edit(form, init):
    headers, *cells = (text.split("|") for text in form)
    columns = dict(zip(headers, [*cells[:2], [16, 17, 20, 20, 22, 25], cells[2]], strict=True))
    draft = init(None, "--for", "dating", **columns)
    assert draft.questions[headers[3]]["options"] == cells[2]
    pairs = tm.match(draft.cohort).pairs[["a", "b"]].astype(int) - 1
    assert len(pairs) == 6
    assert (pairs.a % 2 != pairs.b % 2).all()
    assert ((pairs.a % 6 < 2) == (pairs.b % 6 < 2)).all()


POLISH = {
    "Twój adres do kontaktu": EMAILS,
    "Ile masz teraz lat?": AGES,
    "Jaka jest twoja płeć?": ["Kobieta", "Mężczyzna"],
    "Czy możemy przekazać twoje dane?": ["Nie", *["Tak"] * 9, "Nie", "Tak"],
    "Kiedy masz wolny czas?": ["Wtorek;Środa", "Środa", "Piątek;Środa"],
    "Jak bardzo lubisz porządek?": PLAIN["Tidy"],
}


def test_where_it_cannot_read_the_headers_it_asks_about_each_column_that_could_hurt(init, cli):
    draft = init(None, "--for", "roommates", **POLISH)
    assert draft.undecided == list(POLISH)[1:5]
    assert draft.config["id"] == "Twój adres do kontaktu"
    assert "NOT READY" in draft.err
    for command in ("match", "recommend", "check"):
        run = cli(command, draft.source, "--config", draft.path, "--out", draft.path.parent / "out")
        assert run.status == 2
        assert all(name in run.err for name in draft.undecided)


def test_the_lines_of_a_choice_work_where_they_stand(init):
    draft = init(None, "--for", "roommates", **POLISH, Zapasowy=[f"z{k}@x.org" for k in range(12)])
    picks = ["their own", "Minors", "one gender", "'Tak' take part", "share a time slot"]
    config = settled(draft.text, dict(zip(POLISH, picks, strict=False)) | {"Zapasowy": "\0"})
    matching = tm.match(tm.read_cohort(draft.source, config=config))
    assert config["email"] == ["Twój adres do kontaktu"]
    pairs = matching.pairs[["a", "b"]].astype(int) - 1
    assert len(pairs) == 3
    assert (pairs.a % 2 == pairs.b % 2).all()
    assert not {0, 10, 2, 5} & {*pairs.a, *pairs.b}  # two refused, and two minors have no peer


def test_settling_the_age_clears_the_other_numbers():
    form = surveyed(PLAIN | {"Q1": AGES, "Q2": AGES[::-1]})
    first, second = form.undecided
    form.settle(first, choices(first, form)[0])
    assert (first.role, second.scored) == (Role.AGE, True)


def test_dates_of_birth_keep_minors_from_adults(init):
    born = ["2009-06-02", "2009-06-01", "1/12/2009", "1990", "2015", "soon"]
    draft = init(Birthday=born)
    config = settled(draft.text, {"Birthday": "Minors"})
    config["rule"][0]["as_of"] = "2027-06-01"
    matching = tm.match(tm.read_cohort(draft.source, config=config))
    pairs = (matching.pairs[["a", "b"]].astype(int) - 1) % 6
    assert len(pairs) == 4
    assert (pairs.a.isin([0, 4]) == pairs.b.isin([0, 4])).all()
    assert sorted(matching.unmatched.id.astype(int)) == [3, 6, 9, 12]  # January or December?


def test_a_grid_of_busy_times_leaves_the_others_free(init):
    grid = {
        "Busy [Monday]": ["am;pm", "", "am", "pm"],
        "Busy [Tuesday]": ["", "am;pm", "am;pm", "am;pm"],
    }
    grid = {
        name: [c.replace("am", "Morning").replace("pm", "Evening") for c in cells]
        for name, cells in grid.items()
    }
    draft = init(**grid)
    (rule,) = tm.read_cohort(draft.source, config=settled(draft.text, {"Busy": "neither"})).rules
    first = pd.Index(range(4)).to_numpy("int32")
    assert rule.table(first, first).tolist() == [
        [1, 0, 0, 0],
        [0, 1, 1, 1],
        [0, 1, 1, 0],
        [0, 1, 0, 1],
    ]


def test_a_draft_that_matches_almost_nobody_is_not_offered_as_ready(init, cli):
    draft = init(None, "--for", "dating", Gender=["Woman"], Seeking=["Men"])
    assert "NOT READY" in draft.err
    run = cli("match", draft.source, "--config", draft.path, "--out", draft.path.parent / "out")
    assert (run.status, "matched 0 of 12" in run.err) == (2, True)


def test_in_a_terminal_it_asks_at_once(tmp_path):
    columns = PLAIN | {"Q7": AGES, "Q8": YES_NO * 4}
    save(tmp_path / "in.csv", [columns, *zip(*columns.values(), strict=True)])
    ours, theirs = pty.openpty()
    os.write(ours, b"9\n1\n\n")  # no such choice; then an age; then "decide later"
    command = [sys.executable, "-m", "tigermatch", "init", "in.csv"]
    subprocess.run(command, stdin=theirs, stderr=theirs, cwd=tmp_path, check=True, timeout=200)
    assert "'Q7' may be an age or a question" in os.read(ours, 10_000).decode()
    config = tomllib.loads((tmp_path / "tigermatch.toml").read_text())
    assert config["rule"] == [{"kind": "minors", "attribute": "Q7", "write_ins": True}]
    assert [table["column"] for table in config["undecided"]] == ["Q8"]


@pytest.mark.parametrize("typed", ["My late aunt's parrot", "3 since the divorce", "07700 900123"])
@pytest.mark.parametrize(
    "cells", [["Dog", "Cat"], ["Never", "Often"], ["1-2", "3-5"], [1, 4], ["A;B", "B"], AGES]
)
def test_no_draft_holds_what_one_person_typed(cells, typed, init):
    twice = {"Timestamp": [f"2031-04-{k + 13} 10:00" for k in range(12)]}
    twice["Email"] = [*EMAILS[:11], EMAILS[10]]
    draft = init(**twice, Topic=[*(cells * 5)[:10], typed, typed])
    assert typed not in draft.text + draft.out + draft.err


def test_every_meaning_has_bare_words_in_each_language():
    for meaning, languages in meanings().items():
        assert set(languages) == set(LANGUAGES) or meaning == "ladder_college_year", meaning
        if meaning != "usual_scales":
            assert pattern(meaning).pattern


@pytest.fixture
def case(init, cli, tmp_path):
    """Draft a config for a case of faulty input, turn its mails on, and match."""

    def run(name, purpose, later=None):
        draft = init(FAULTS / name, "--for", purpose)
        draft.path.write_text(re.sub(r"(?m)^# (\[mail\]|contact)", r"\1", draft.text))
        out = tmp_path / "out"
        draft.run = cli("match", FAULTS / (later or name), "--config", draft.path, "--out", out)
        if draft.run.status == 0:
            draft.tables = {p.stem: pd.read_csv(p, dtype=str) for p in out.glob("*.csv")}
            short = draft.tables["matches"][["a", "b"]].map(lambda id: re.split("[@.]", id)[0])
            draft.pairs = sorted("-".join(sorted(pair)) for pair in short.to_numpy())
            draft.files = "".join(path.read_text() for path in out.glob("*.*") if path.is_file())
        return draft

    return run


def test_whoever_refused_consent_reaches_nobody(case):
    mail = case("consent-ignored/in.csv", "dating").tables["mail"]
    assert len(mail) == 7
    assert not re.search("(?i)am.lie.smith", mail.to_csv())


def test_a_deal_breaker_waits_for_the_organiser_and_is_then_a_veto(case):
    draft = case("dealbreaker-scored/in.csv", "dating")
    assert (draft.run.status, draft.undecided) == (2, ["Is smoking a deal-breaker?"])
    config = settled(draft.text, {draft.undecided[0]: "says yes here meets nobody"})
    pairs = tm.match(tm.read_cohort(draft.source, config=config)).pairs
    assert len(pairs) == 3
    assert not (pairs.a.str.startswith("amelie.s") & pairs.b.str.startswith("raul")).any()


def test_a_german_form_has_one_person_an_address_and_no_minor_with_an_adult(case):
    draft = case("german-self-match/in.xlsx", "friends")
    ages = (
        pd.read_excel(draft.source, engine="calamine").groupby("E-Mail")["Wie alt bist du?"].last()
    )
    pairs = draft.tables["matches"]
    assert (len(draft.cohort), len(pairs)) == (8, 4)
    assert ((ages[pairs.a] < 18).to_numpy() == (ages[pairs.b] < 18).to_numpy()).all()


def test_the_mails_of_an_anonymous_form_use_its_own_question(case):
    draft = case("mail-says-anonymous/form.csv", "friends")
    assert draft.tables["mail"]["partner_Your college address"][0] == "bo@example.org"
    assert "anonymous" not in draft.tables["mail"].to_csv()


def test_a_minor_who_answers_after_the_draft_meets_no_adult(case):
    draft = case("minor-after-init/early.csv", "dating", "minor-after-init/late.csv")
    ages = pd.read_csv(FAULTS / "minor-after-init/late.csv", index_col="Email Address").Age
    pairs = draft.tables["matches"]
    assert (ages < 18).any()
    assert ((ages[pairs.a] < 18).to_numpy() == (ages[pairs.b] < 18).to_numpy()).all()


@pytest.mark.parametrize(
    ("name", "purpose", "pairs"),
    [
        ("python-list-cells/form.csv", "friends", ["ana-bo", "cy-di"]),
        ("qualtrics-one-header/form.csv", "friends", ["ana-bo", "cy-di"]),
        ("extra-cells/form.csv", "friends", ["ana-bo", "cy-di"]),
        ("own-age-gap/form.csv", "dating", ["ana-di", "bo-cy"]),
        ("top-picks-grid/form.csv", "mentoring", sorted(f"p{k}-p{k + 1}" for k in range(0, 16, 2))),
    ],
)
def test_cases_that_run_with_no_edit(name, purpose, pairs, case):
    assert case(name, purpose).pairs == pairs


def test_each_mentee_gets_a_mentor_with_the_skills_that_they_want(case):
    draft = case("mentoring-skills/in.csv", "mentoring")
    form, pairs = pd.read_csv(draft.source, index_col="Email Address"), draft.tables["matches"]
    skills = form["Skills I offer"].fillna(form["Skills I want"])
    assert len(pairs) == 4
    assert skills[pairs.a].tolist() == skills[pairs.b].tolist()


def test_orientation_and_race_are_not_scored(case):
    draft = case("orientation-scored/form.csv", "friends")
    assert list(draft.questions) == ["How tidy are you?"]
    assert "orientation; Preferred race: sensitive" in draft.out


def test_roommates_share_a_gender_and_get_whom_they_both_asked_for(case):
    draft = case("roommates-mixed/in.csv", "roommates")
    form = pd.read_csv(draft.source, index_col="Email Address")
    pairs = draft.tables["matches"]
    assert draft.rules["same"] == {"attribute": "Gender"}
    assert len(pairs) == 4
    assert form["Requested roommate (email)"][pairs.a].tolist() == pairs.b.tolist()


def test_typeforms_columns_of_options_are_multi_selects(case):
    draft = case("typeform-checkboxes/form.csv", "dating")
    assert draft.rules["seeks"]["wants"] == "Women .. Non-binary people"
    assert draft.rules["overlap"] == {"attribute": "Monday evening .. Saturday morning"}
    assert draft.questions["Hiking .. Chess"]["options"] == ["Chess", "Cooking", "Films", "Hiking"]
    assert (len(draft.cohort), len(draft.pairs)) == (38, 13)
    assert "unfinished" in draft.run.err


def test_neither_draft_nor_summary_holds_a_write_in(case):
    draft = case("write-in-kept/e.csv", "dating")
    export = pd.read_csv(draft.source, dtype=str)
    typed = [max(export[name].dropna(), key=len) for name in ("Age", "What is your religion?")]
    assert not any(bare(text) in (draft.text + draft.files).lower() for text in typed)


@pytest.mark.parametrize("purpose", ["dating", "mentoring"])
def test_a_form_worded_as_the_guide_says_runs_with_no_edit(purpose, init):
    own = {
        "dating": {
            "Seeking": ["Men", "Women;Non-binary people"],
            "Youngest partner": [18, ""],
            "Oldest partner": ["", 60],
        },
        "mentoring": {"Role": ["Mentor", "Mentee"], "How many mentees can you take?": [2, ""]},
    }
    asked = {
        **WHO,
        "Age": AGES,
        "Gender": ["Woman", "Man"],
        **own[purpose],
        "When are you available?": ["Monday evening;Saturday", "Saturday"],
        "I agree to take part": NEARLY_ALL,
        "May we share your contact details with your match?": YES_NO,
        "Who would you rather not meet?": ONE_NAMED,
        "Who would you like to be paired with?": [*[""] * 11, EMAILS[4]],
        "Do you smoke?": ["No", "No", "No", "Yes"],
        "Do you smoke? [Deal-breaker]": ["Yes", *["No"] * 5],
        "Do you want children?": ["Yes", "No", "Not sure"],
        "Do you want children? [Acceptable]": ["Yes;Not sure", "No"],
        "Do you want children? [Importance]": ["Very", "A little"],
    }
    draft = init(None, "--for", purpose, **asked)
    guide = (ROOT / "docs/form.md").read_text()
    assert [header for header in asked if header not in guide] == []
    assert draft.undecided == []
    assert {"minors", "overlap", "avoid", "dealbreaker"} < draft.rules.keys()
    assert [table["to"] for table in draft.config["consent"]] == ["take part", "be contacted"]
    assert draft.config["request"] == [{"column": "Who would you like to be paired with?"}]
    assert list(draft.questions) == [*PLAIN, "Do you smoke?", "Do you want children?"]
