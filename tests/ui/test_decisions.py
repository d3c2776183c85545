"""What the organiser decided holds through later exports and changes, and nothing else does."""

import html
import io
import re
from pathlib import Path

import pandas as pd
import pytest
from forms import save
from organiser import address, export, name

from tigermatch.cli import main
from tigermatch.ui.app import create_app
from tigermatch.ui.desk import Desks
from tigermatch.ui.job import LOG

ROOT = Path(__file__).parents[2]
CONFIGS, FAULTS = ROOT / "configs", ROOT / "tests" / "cases" / "faults"
DATING = {"Gender": ["Woman", "Man"], "Seeking": ["Men", "Women"]}


class RunsHere:
    """In place of the standby process, which takes seconds to load for each run."""

    def run(self, folder, commands):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            (folder / LOG).touch()
            for command in commands:
                patch.setattr("sys.argv", ["tigermatch", *command])
                try:
                    main()
                except SystemExit as ending:
                    assert not ending.code
        return self

    def wait(self):
        return 0


class Page:
    """One programme, by the requests that its forms send."""

    def __init__(self, root):
        self.desks = Desks(root)
        self.desks.standby = RunsHere()
        app = create_app(self.desks)
        app.testing, self.client = True, app.test_client()

    def start(self, purpose, *files):
        self.client.post("/", data={"title": "own", "purpose": purpose, **self._uploads(files)})
        self.desk = self.desks.get("own")

    def bring_in(self, *files):
        self.post("/files", **self._uploads(files))

    def _uploads(self, files):
        given = zip(("first", "second"), files, strict=False)
        return {field: (io.BytesIO(file.read_bytes()), file.name) for field, file in given}

    def get(self, path):
        return self.client.get(f"/programmes/own{path}", follow_redirects=True)

    def text(self, path):
        return html.unescape(self.get(path).text)

    def post(self, path, **form):
        """Returns the faults that the next page shows."""
        self.client.post(f"/programmes/own{path}", data=form)
        if self.desk.job:
            self.desk.job.wait()
        return " ".join(re.findall('role="alert">(.*?)</p>', self.text("/rounds"), re.S))

    def do(self, path, **form):
        assert not self.post(path, **form)

    def choose(self, column, words):
        card = next(card for card in self.desk.setup().cards() if card.name == column)
        choice = next(c for c in card.choices or [use.words for use in card.offers] if words in c)
        path = "/columns/answer" if card.doubt else "/columns/add"
        self.do(path, column=column, place=card.place, choice=choice)

    def set(self, **values):
        self.do("/settings", shown=list(values), **values)

    def handle(self, own):
        account = self.desk.account()
        return account.handles[account.names.find(own)]

    def together(self):
        ids = self.desk.account().names.ids
        return [{ids[one] for one in unit.members} for unit in self.desk.arrangement().units]

    def swap(self, one, other):
        path = f"/people/{self.handle(one)}/with/{self.handle(other)}"
        self.do(path, way=re.search('name="way" value="(.*?)"', self.text(path))[1])

    def erase(self, own):
        self.do(f"/people/{self.handle(own)}/erase", sure="on")

    def mails(self, run=None):
        """None if there are none to download."""
        with self.get(f"/runs/{run or self.desk.state.run}/mail.csv") as reply:
            return pd.read_csv(io.BytesIO(reply.data)) if reply.status_code == 200 else None

    def results(self):
        files = self.desk.programme.folder.glob("runs/**/*")
        return b"".join(path.read_bytes() for path in files if path.is_file()).decode()


@pytest.fixture
def page(tmp_path):
    (root := tmp_path / "programmes").mkdir()
    return Page(root)


@pytest.fixture
def form(tmp_path):
    return export(tmp_path / "form.csv", 12)


def edited(path, change):
    change(pd.read_csv(path, dtype=str, keep_default_na=False)).to_csv(path, index=False)
    return path


def test_accepting_one_broken_rule_does_not_let_a_minor_meet_an_adult(page, tmp_path):
    page.start("dating", form := export(tmp_path / "form.csv", 12, **DATING))
    page.do("/match")
    page.swap(*(women := {address(0), address(2)}))
    page.do("/accept")
    page.bring_in(export(form, 14, **DATING))
    page.do("/match", match="keep")
    assert women in page.together()
    page.bring_in(edited(form, lambda rows: rows.assign(Age=["16", *rows["Age"][1:]])))
    page.do("/match", match="keep")
    assert address(0) not in set().union(*page.together())


def test_a_rule_whose_column_is_renamed_stops_the_round_until_it_is_removed(page, form):
    page.start("friends", form)
    page.bring_in(edited(form, lambda rows: rows.rename(columns={"Age": "Q7"})))
    for card in page.desk.setup().undecided():
        page.choose(card.name, "Leave it unused")
    assert "lacks a column for the use of 'Age'" in page.post("/match")
    assert "export no longer has" in page.text("/columns")
    (rule,) = page.desk.setup().uses_without_column()
    page.do("/columns/remove", use=rule.key)
    page.do("/match")


def test_a_consent_that_is_asked_about_again_takes_the_new_answer(page, tmp_path):
    asked, form = "Is that OK?", tmp_path / "form.csv"
    page.start("friends", export(form, 12, **{asked: ["Yes", "Yes", "No"]}))
    page.choose(asked, "does not say yes takes no part")
    page.bring_in(export(form, 12, **{asked: ["Count me in", "Next term", "No"]}))
    page.choose(asked, "does not say “Count me in” takes no part")
    assert page.desk.account().capacity.tolist() == [1, 0, 0] * 4


def test_mails_are_not_offered_once_they_may_say_too_much(page, form):
    page.start("friends", form)
    page.set(solver="The best fit for whoever is worst off")
    page.do("/match")
    page.set(solver="The best fit over all the pairs")
    page.do("/mails", **{"mail.contact": "Email Address", "mail.next_best": "0"})
    page.set(solver="The best fit for whoever is worst off")
    assert page.mails() is None
    page.do("/match", match="keep")
    assert "partner_Full name" not in page.mails()
    page.do("/rounds")
    assert page.mails(page.desk.state.history[0]) is None


def test_an_option_that_has_lost_its_control_no_longer_counts(page, tmp_path):
    phones = {"Phone": [f"+44 20 7946 0{k:03}" for k in range(12)]}
    page.start("friends", form := export(tmp_path / "form.csv", 12, **phones))
    page.do("/match")
    page.do("/mails", **{"mail.contact": ["Full name", "Phone"], "mail.next_best": "2"})
    assert {"partner_Phone", "candidate"} <= set(page.mails())
    page.bring_in(export(form, 12))
    page.set(group_size="3")
    page.do("/match")
    assert list(page.mails().filter(regex="partner_|candidate")) == ["partner_Full name"]


def test_a_column_of_capacities_is_not_overruled_by_an_earlier_number(page, tmp_path):
    columns = {"Mentor or mentee?": ["Mentor", "Mentee", "Mentee"], "Q9": [2, 1, 1, 3, 1, 1]}
    page.start("mentoring", export(tmp_path / "form.csv", 12, **columns))
    for card in page.desk.setup().undecided():
        page.choose(card.name, "Leave it unused")
    page.set(**{"capacity.Mentor": "4"})
    page.choose("Q9", "how many partners")
    assert page.desk.account().capacity.tolist() == columns["Q9"] * 2


def test_a_result_by_row_numbers_is_never_shown_with_other_rows(page, form):
    edited(form, lambda rows: rows.drop(columns=["Email Address", "Full name"]))
    page.start("friends", form)
    page.do("/match")
    page.do("/mails/sent")
    page.do("/match")
    page.bring_in(edited(form, lambda rows: rows[1:]))
    assert page.desk.state.run is None
    page.do("/match")
    assert "No column tells people apart" in page.post("/rounds")
    page.choose("Timestamp", "tells people apart")
    page.do("/match")
    page.do("/rounds")


def test_an_export_is_read_anew_in_the_place_of_one_that_was_deleted(page, form, tmp_path):
    page.start("friends", form)
    page.bring_in(export(tmp_path / "wrong.csv", 12, Pet=["Cat", "Dog"]))
    page.do("/undo")
    page.erase(address(1))
    page.bring_in(export(tmp_path / "right.csv", 12, Drink=["Tea", "Juice"]))
    assert "Drink" in page.text("/columns")


def test_erasing_reaches_both_sides(page):
    page.start("mentoring", CONFIGS / "mentors.csv", CONFIGS / "mentees.csv")
    page.do("/match")
    page.erase("Mentor:chloe@example.org")
    assert "chloe" not in page.results().lower()
    page.do("/match", match="keep")
    assert "chloe" not in str(page.together())


def test_erasing_reaches_the_id_of_a_replaced_answer(page, form):
    edited(form, lambda rows: rows.assign(**{"Student ID": [f"s{70100 + k}" for k in rows.index]}))
    page.start("friends", form)
    page.do("/match")
    page.do("/rounds")
    again = {"Student ID": "s70999", "Timestamp": "2031/03/02 9:00:00"}
    page.bring_in(edited(form, lambda rows: pd.concat([rows, rows[:1].assign(**again)])))
    assert "s70100" in page.results()
    page.erase("s70999")
    assert "s70100" not in page.results()
    page.bring_in(edited(form, lambda rows: rows[:-1]))
    assert not page.desk.account().capacity[page.desk.account().names.find("s70100")]


def test_a_fault_names_the_control_that_mends_it(page):
    page.start("projects", FAULTS / "numbered-both-sides" / "bids.csv")
    assert "under Settings" in (fault := page.post("/match")) and "--" not in fault
    page.set(numbering="Two people")
    page.do("/match")


def test_a_column_that_was_taken_for_the_ids_by_mistake_can_be_put_back(page, tmp_path):
    rows = [["Name", "Email"], *([name(k), address(k)] for k in range(8))]
    page.start("teams", save(tmp_path / "roster.csv", rows))
    page.choose("Name", "tells people apart")
    assert name(0) in page.desk.account().names.ids
    page.do("/columns/remove", use=page.desk.state.added[0].key)
    assert address(0) in page.desk.account().names.ids


def test_everyone_has_a_team_and_a_locked_team_does_not_stand_in_the_way_of_pairs(page, tmp_path):
    page.start("teams", export(tmp_path / "form.csv", 10))
    page.do("/match")
    teams = page.together()
    assert sum(map(len, teams)) == 10
    page.do("/lock", people=" ".join(map(page.handle, teams[0])), on="")
    page.set(group_size="")
    assert "Unlock" in page.text("/matches")
    page.do("/match")
    assert list(map(len, page.together())) == [2] * 5


def test_two_files_whose_sides_nothing_shows_are_asked_about(page, tmp_path):
    few, many = export(tmp_path / "a.csv", 4), export(tmp_path / "b.csv", 12, without=range(4))
    page.start("mentoring", few, many)
    page.choose("Which file is the mentors'?", "b.csv")
    page.set(**{"capacity.Mentor": "2"})
    account = page.desk.account()
    assert account.capacity[[account.names.find(address(k)) for k in (0, 11)]].tolist() == [1, 2]


def test_someone_who_agrees_to_be_contacted_later_can_still_get_their_mail(page, tmp_path):
    asked, form = "May we share your contact details with your match?", tmp_path / "form.csv"
    page.start("friends", export(form, 12, **{asked: ["No"] + ["Yes"] * 11}))
    page.do("/match")
    page.do("/mails/sent")
    page.bring_in(export(form, 12, **{asked: ["Yes"]}))
    page.do("/match", match="keep")
    assert "Write them for everyone" in page.text("/mails")
    page.do("/mails/everyone")
    assert set(page.mails()["recipient"]) == set(map(address, range(12)))


def test_a_round_is_not_closed_before_the_partner_of_someone_erased_can_be_told(page, form):
    page.start("friends", form)
    page.do("/match")
    page.do("/mails/sent")
    page.erase(address(0))
    assert "so that their partners are told" in page.post("/rounds")
    page.do("/match", match="keep")
    assert list(page.mails()["status"]) == ["partner withdrew"]
