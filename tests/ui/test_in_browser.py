"""The page in a real Chromium, from the export to the mails."""

import json
import os
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from organiser import SKILLS, Organiser, address, chromium, export, name, page_served

pytestmark = pytest.mark.browser
CONFIGS = Path(__file__).parents[2] / "configs"
FOCUSED = "(e => (e.options ? e.value : e.innerText))(document.activeElement)"
DATING = {"Gender": ["Woman", "Man"], "Seeking": ["Men", "Women"]}


@pytest.fixture(scope="module")
def browser():
    with chromium() as own:
        yield own


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with page_served(root := tmp_path_factory.mktemp("page") / "programmes") as home:
        yield home, root


@pytest.fixture
def organiser(browser, served):
    """No test may meet a script's error, a server's error, or a request to anywhere else."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(120_000)  # a first run compiles
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("response", lambda reply: reply.status < 500 or faults.append(reply))
    page.on("request", lambda sent: "://127.0.0.1:" in sent.url or faults.append(sent))
    yield Organiser(page, *served)
    page.close()
    assert not faults


def partner_of(person, together):
    (partner,) = next(members for members in together if person in members) - {person}
    return partner


def mailed(mails):
    """Who is told that they are with whom."""
    told = mails[mails["status"] == "matched"]
    return {
        frozenset([own, *others.split("; ")])
        for own, others in zip(told["recipient_Full name"], told["partner_Full name"], strict=True)
    }


def assert_commands_reproduce(organiser):
    state = json.loads((organiser.folder / "programme.json").read_text())["steps"][-1]["state"]
    run = organiser.folder / "runs" / str(state["run"])
    shutil.move(run / "results", run / "shown")
    for line in (run / "commands.txt").read_text().splitlines():
        subprocess.run([sys.executable, "-m", *shlex.split(line)], cwd=run, check=True)
    shown = [path for path in (run / "shown").iterdir() if path.name != "summary.json"]
    assert len(shown) >= 4
    assert all(path.read_bytes() == (run / "results" / path.name).read_bytes() for path in shown)


def test_dating_from_an_undecided_column_to_the_mails(organiser, tmp_path):
    asked = {"Is that OK?": ["Yes"] * 11 + ["No"]}
    organiser.start("dating", export(tmp_path / "form.csv", **DATING, **asked))
    assert organiser.page.locator("h3").first.inner_text() == "Is that OK?"
    organiser.match()
    assert "still undecided" in organiser.text
    organiser.go("Columns")
    organiser.decide("Is that OK?", "does not say yes takes no part")
    check = organiser.page.inner_text("#check")
    assert name(11) in check and name(23) in check and "did not consent" in check.lower()
    organiser.match()
    together, women = organiser.together(), {name(k) for k in range(0, 24, 2)}
    assert len(together) >= 8 and all(len(pair & women) == 1 for pair in together)
    mails = organiser.download()
    assert mailed(mails) == together
    assert set(mails["recipient"]) == {address(k) for k in range(24)} - {address(11), address(23)}
    assert_commands_reproduce(organiser)
    for path in [organiser.root, organiser.folder, *organiser.folder.glob("[ep]*/**/*")]:
        assert os.name != "posix" or not stat.S_IMODE(path.stat().st_mode) & 0o077


def test_a_swap_that_breaks_a_rule_holds_back_the_mails(organiser, tmp_path):
    organiser.start("dating", export(tmp_path / "form.csv", **DATING))
    organiser.match()
    before, women = organiser.together(), frozenset([name(0), name(2)])
    organiser.swap(*women)
    assert "This breaks a rule" in organiser.text and "percentile goes from" in organiser.text
    organiser.press("Make this change")
    assert women in organiser.together()
    organiser.go("Mails")
    assert "no mails yet" in organiser.text and "Download the mails" not in organiser.text
    organiser.press("Accept this")
    assert women in mailed(organiser.download())
    assert_commands_reproduce(organiser)
    organiser.press("Undo: Accept")
    organiser.press("Undo: Put")
    assert organiser.together() == before


def test_friends_with_a_drop_out_late_answers_and_a_second_round(organiser, tmp_path):
    organiser.start("friends", export(tmp_path / "form.csv", 20))
    organiser.match()
    first = organiser.together()
    organiser.go("Mails")
    organiser.press("I have sent these")
    organiser.open(name(0))
    organiser.press("Withdraw")
    freed, mails = partner_of(name(0), first), organiser.download()
    assert list(mails["recipient_Full name"]) == [freed] and "withdrew" in mails["status"][0]

    organiser.bring_in(export(tmp_path / "form (1).xlsx", 21))
    assert "New in the export: 1" in organiser.text
    organiser.go("Mails")
    assert "Download the mails" not in organiser.text
    organiser.press("Update, keeping")
    late = frozenset([freed, name(20)])
    assert organiser.together() == first - {frozenset([name(0), freed])} | {late}
    assert mailed(organiser.download()) == {late}
    assert_commands_reproduce(organiser)

    met = organiser.together()
    organiser.go("Mails")
    organiser.press("I have sent these")
    organiser.go("Rounds")
    organiser.press("start round 2")
    organiser.match()
    second = organiser.together()
    assert len(second) == 10 and not second & met and name(0) not in set().union(*second)
    assert mailed(organiser.download()) == second


def test_roommates_with_a_lock_a_forbidden_pair_and_a_trio(organiser, tmp_path):
    organiser.start("roommates", export(tmp_path / "form.csv", 17, Gender=["Woman", "Man"]))
    organiser.go("Settings")
    organiser.page.get_by_label("join a pair").check()
    organiser.settle()
    organiser.match()
    first = organiser.together()
    assert sorted(map(len, first)) == [2] * 7 + [3]
    parted = frozenset([name(1), partner_of(name(1), first)])
    organiser.open(name(1))
    organiser.press("Keep apart from")
    assert not any(parted <= members for members in organiser.together())
    assert mailed(organiser.download()) == organiser.together()

    organiser.open(name(0))
    organiser.press("Lock")
    locked = next(members for members in organiser.together() if name(0) in members)
    organiser.go("Columns")
    for statement in ("I like a tidy room.", "I am up early.", "I plan ahead."):
        organiser.column(statement).get_by_label("Prefer").select_option("A mix")
        organiser.settle()
    organiser.match()
    again = organiser.together()
    assert any(locked <= members for members in again) and len(again - first) > 2
    assert not any(parted <= members for members in again)


def test_mentoring_from_two_files(organiser):
    organiser.start("mentoring", CONFIGS / "mentees.csv", CONFIGS / "mentors.csv")
    assert "is ahead of their partner" in organiser.text
    organiser.match()
    together = organiser.together()
    organiser.open("Pia Pine")
    assert "may meet" in organiser.text
    organiser.follow("to be with")
    organiser.press("Make this change")
    assert organiser.together() != together
    mails = organiser.download().set_index("recipient_Name")
    assert mails["partner_Name"]["Pia Pine"] == partner_of("Pia Pine", organiser.together())
    assert_commands_reproduce(organiser)


def test_projects_with_a_swap_and_a_drop_out(organiser):
    organiser.start(
        "projects", *(CONFIGS / "projects" / f for f in ("choices.csv", "projects.csv"))
    )
    assert "choice" in organiser.column("First choice").inner_text()
    organiser.match()
    assert len(organiser.together()) == 8 and "1st choice" in organiser.text
    organiser.swap("Eli Sato", "Clay filters")
    assert "3rd choice" in organiser.text
    organiser.press("Make this change")
    organiser.open("Gus Patel")
    organiser.press("Withdraw")
    together = organiser.together()
    assert len(together) == 7 and {"Eli Sato", "Clay filters"} in together
    mails = organiser.download().set_index("recipient")
    assert mails.filter(like="Title").loc["eli@example.org"].tolist() == ["", "Clay filters"]
    assert "gus@example.org" not in mails.index
    assert_commands_reproduce(organiser)


def test_teams_with_a_rule_for_whole_groups(organiser, tmp_path):
    organiser.start("teams", export(tmp_path / "form.csv", 18, **{"Your skills": SKILLS}))
    organiser.use("Your skills", "someone with each")
    organiser.go("Settings")
    organiser.page.get_by_label("Size of a group").fill("3")
    organiser.match()
    together, skill = organiser.together(), {name(k): k % 3 for k in range(18)}
    assert len(together) == 6 and all({*map(skill.get, team)} == {0, 1, 2} for team in together)
    stranger = next(
        name(k) for k in range(1, 18, 3) if not any({name(0), name(k)} <= team for team in together)
    )
    organiser.swap(name(0), stranger)
    assert "No rule is broken" in organiser.page.locator("form.card").first.inner_text()
    organiser.press("Make this change")
    assert any({name(0), stranger} <= team for team in organiser.together())
    assert mailed(organiser.download()) == organiser.together()
    assert_commands_reproduce(organiser)


def test_work_survives_a_restart_and_an_erased_person_leaves_no_trace(organiser, tmp_path):
    organiser.root = tmp_path / "own"
    with page_served(organiser.root) as organiser.home:
        organiser.start("friends", export(tmp_path / "form.csv", 12), title="Spring")
        organiser.go("Settings")
        organiser.page.get_by_label("Pseudonyms").check()
        organiser.settle()
        organiser.match()
        first = organiser.together()
        assert organiser.download("The pairs")["a"].str.startswith("anon-").all()
    with page_served(organiser.root) as organiser.home:
        organiser.page.goto(organiser.home)
        organiser.follow("Spring")
        assert organiser.together() == first
        organiser.go("Rounds")
        organiser.press("start round 2")
        organiser.match()
        organiser.open(name(3))
        organiser.page.get_by_label("Erase them").check()
        organiser.press("Erase")
        assert "still in the present export" in organiser.text
        organiser.press("Update, keeping")
        organiser.bring_in(export(tmp_path / "form.csv", 12, without=[3]))
        organiser.match()
        assert len(organiser.together()) == 5 and not organiser.together() & first
    kept = b"".join(path.read_bytes() for path in organiser.root.rglob("*") if path.is_file())
    assert address(4).encode() in kept
    assert address(3).encode() not in kept and name(3).encode() not in kept


def test_what_people_typed_stays_text(organiser, tmp_path):
    markup = "<img src=x onerror=alert(1)>{{ 7 * 7 }}{0}"
    path = export(tmp_path / "<b>.csv", 12, **{f"Pet {markup}": ["Cat", "Dog", markup]})
    path.write_text(path.read_text().replace(name(0), f"={markup}"))
    organiser.start("friends", path, title=markup)
    while (waiting := organiser.page.locator("#undecided-1")).count():
        organiser.decide(waiting.locator("h3").inner_text(), "Scored")
    organiser.use(f"Pet {markup}", "different answers")
    organiser.match()
    organiser.open(f"={markup}")
    organiser.follow("to be with")
    for step in (None, "Columns", "Matches", "Mails"):
        step and organiser.go(step)
        assert markup in organiser.text and not organiser.page.locator("img").count()
    assert f"'={markup}" in set(organiser.download()["recipient_Full name"])


def test_bad_uploads_are_refused_and_lose_nothing(organiser, tmp_path):
    files = {
        "photo.png": (b"\x89PNG", "is not a table"),
        "empty.csv": (b"", "empty.csv"),
        "damaged.xlsx": (b"PK\x03\x04 and no more", "damaged.xlsx"),
        "header.csv": (b"Email,Age\n", "no rows"),
    }
    for file, (content, words) in files.items():
        (tmp_path / file).write_bytes(content)
        organiser.start("friends", tmp_path / file, title="Refused")
        alert = organiser.page.get_by_role("alert").inner_text()
        assert words in alert and str(organiser.root) not in alert
        assert organiser.page.get_by_label("Its name").input_value() == "Refused"
    assert not list(organiser.root.glob("refused*"))
    with (large := tmp_path / "large.csv").open("wb") as file:
        file.truncate(50_000_001)
    organiser.page.set_input_files("[name=first]", large)
    assert "50 MB" in organiser.page.eval_on_selector("[name=first]", "e => e.validationMessage")

    organiser.start("friends", export(tmp_path / "form.csv"))
    before = (organiser.folder / "programme.json").read_bytes()
    organiser.bring_in(tmp_path / "header.csv")
    assert "no rows" in organiser.page.get_by_role("alert").inner_text()
    assert (organiser.folder / "programme.json").read_bytes() == before
    assert len(list(organiser.folder.glob("exports/*"))) == 1


def test_a_request_without_the_token_or_from_another_page_is_refused(organiser, tmp_path):
    organiser.start("friends", export(tmp_path / "form.csv"))
    page, folder = organiser.page, organiser.folder
    delete, token = page.url.replace("columns", "delete"), organiser.home.split("/")[-2]
    reply = page.goto(page.url.replace(token, "x" * len(token)))
    assert reply.status == 403 and name(0) not in page.content()
    page.goto("about:blank")
    page.set_content(f'<form method=post action="{delete}"><button name=sure value=1>Go</button>')
    with page.expect_response(delete) as sent:
        page.click("button")
    assert sent.value.status == 403 and folder.exists()


def test_it_works_by_keyboard_in_a_narrow_window(organiser, tmp_path):
    page, long = organiser.page, {"A_very_long_header_" * 6: ["Tea", "Coffee", "Juice"]}
    page.set_viewport_size({"width": 320, "height": 640})
    organiser.start("friends", export(tmp_path / "form.csv", **long))

    def tab_to(words, key="Enter"):
        for _ in range(200):
            page.keyboard.press("Tab")
            if page.evaluate(FOCUSED).startswith(words):
                page.keyboard.press(key)
                page.wait_for_timeout(200)
                organiser.settle()
                assert page.evaluate("document.documentElement.scrollWidth") <= 320
                return
        raise AssertionError(f"The keyboard does not reach {words}.")

    while page.locator("#undecided-1").count():
        organiser.decide(page.locator("#undecided-1 h3").inner_text(), "Scored")
    tab_to("Somewhat", "ArrowDown")
    assert page.evaluate(FOCUSED) == "Very"
    for words in ("Next: the settings", "Skip", "Match", "Lock"):
        tab_to(words)
    assert page.evaluate(FOCUSED).startswith("Unlock")
    for words in (name(2), "Swap", "Make this change", "Next: the mails", "I have sent these"):
        tab_to(words)
    assert "marked as sent" in organiser.text


def test_a_change_leaves_other_lists_open_and_shows_what_was_saved(organiser, tmp_path):
    organiser.start("friends", export(tmp_path / "form.csv", 12))
    (other := organiser.column("Age")).locator("summary").click()
    (weight := organiser.column("I am up early.").get_by_label("Weight")).focus()
    weight.select_option("Very")
    organiser.settle()
    assert other.get_by_role("button", name="Add").is_visible()
    assert weight.locator("[selected]").inner_text() == "Very"
