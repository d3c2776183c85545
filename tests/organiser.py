"""An organiser at the page: invented exports, and the steps that they take in a browser."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
from forms import AGREEMENT, save

FIRST = ["Ada", "Bram", "Chloé", "Dev", "Elif", "Femi", "Gus", "Hana", "Ines", "Jon", "Kai", "Lena"]
LAST = ["Alder", "Birch", "Cedar", "Dahlia", "Elm", "Fern", "Hazel", "Ivy", "Larch", "Maple"]
STATEMENTS = ["I like a tidy room.", "I am up early.", "I plan ahead.", "I enjoy a crowd."]
SKILLS = ["Design", "Code", "Writing"]


def name(k):
    more = f" {k // 120 + 1}" * (k >= 120)
    return f"{FIRST[k % 12]} {LAST[(k + k // 60) % 10]}{more}"


def address(k):
    return f"person{k}@example.org"


def export(path, people=24, without=(), **columns):
    """Each further column is a list of cells, which repeats. The first rows never change."""
    rows = [["Timestamp", "Email Address", "Full name", "Age", *STATEMENTS, *columns]]
    for k in sorted(set(range(people)) - set(without)):
        random = np.random.default_rng(k)
        own = [f"2031/03/01 9:{k % 60:02}:00", address(k), name(k), random.integers(19, 40)]
        own += [AGREEMENT[step] for step in random.integers(5, size=len(STATEMENTS))]
        rows.append(own + [cells[k % len(cells)] for cells in columns.values()])
    return save(path, rows)


@contextmanager
def page_served(folder):
    """The address of `tigermatch ui`, which runs in a process of its own."""
    command = [sys.executable, "-m", "tigermatch", "ui", folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "This needs Chromium on the PATH."
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


class Organiser:
    def __init__(self, page, home, root):
        self.page, self.home, self.root = page, home, root

    @property
    def folder(self):
        return self.root / re.search("/programmes/([^/]+)", self.page.url)[1]

    @property
    def text(self):
        return self.page.inner_text("main")

    def settle(self):
        """Wait until no run, change or check is under way."""
        self.page.wait_for_load_state()
        self.page.wait_for_selector("body:not(:has([data-poll], [aria-busy=true]))")

    def press(self, label, within=None, role="button"):
        (within or self.page).get_by_role(role, name=label).first.click()
        self.settle()

    def follow(self, label, within=None):
        self.press(label, within, "link")

    def go(self, step):
        self.follow(step, self.page.locator("header nav"))

    def start(self, purpose, *files, title=None):
        self.page.goto(self.home)
        self.page.get_by_label("Its name").fill(title or purpose)
        self.page.check(f"[value={purpose}]")
        self._choose(files)
        self.press("Start")

    def bring_in(self, *files):
        self.go("Files")
        self._choose(files)
        self.press("Bring in")

    def _choose(self, files):
        for field, file in zip(("first", "second"), files, strict=False):
            self.page.set_input_files(f"[name={field}]", file)

    def column(self, header):
        return self.page.locator(
            ".card", has=self.page.get_by_role("heading", name=header, exact=True)
        )

    def decide(self, header, words):
        self.column(header).get_by_role("radio", name=words).first.check()
        self.press("Decide", self.column(header))

    def use(self, header, words):
        self.column(header).locator("summary").click()
        self.column(header).get_by_role("radio", name=words).first.check()
        self.press("Add", self.column(header))

    def match(self):
        self.go("Settings")
        self.press(re.compile("^Match"))

    def open(self, person):
        self.go("Matches")
        self.search(person)
        self.follow(person, self.page.locator("#found"))

    def search(self, text):
        self.page.get_by_role("searchbox").fill(text)
        self.settle()

    def together(self):
        """The names in each pair or group of the first page of matches."""
        self.go("Matches")
        rows = self.page.locator("#found .rows > li:has(.fit) .who")
        return {frozenset(row.locator("a").all_inner_texts()) for row in rows.all()}

    def swap(self, one, other):
        self.open(one)
        self.search(other)
        self.follow(f"to be with {other}")

    def download(self, label="Download the mails"):
        self.go("Mails")
        with self.page.expect_download() as started:
            self.page.get_by_role("link", name=label).click()
        return pd.read_csv(started.value.path(), dtype=str, keep_default_na=False)
