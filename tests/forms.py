"""One invented cohort, and its export as each form tool would write it."""

import csv
import json
from datetime import datetime, timedelta

import numpy as np
import openpyxl

AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
FREQUENCY = ["Never", "Rarely", "Sometimes", "Often", "Always"]
DRINKS = ["Tea, no sugar", "Coffee", "Café crème", "Juice"]
DRINK, GRID, SEEKING = "What do you drink?", "How often do you", "Who would you like to meet?"
MULTI = {DRINK: DRINKS, SEEKING: ["Women", "Men", "Non-binary people"]}
START = datetime(2031, 4, 17, 5, 10, 41)


def invented(size=40, seed=1):
    """A list of people, each a dict of question to answer. A multi-select's answer is a list."""
    rng = np.random.default_rng(seed)

    def one(options, blanks=0.05):
        return "" if rng.random() < blanks else options[rng.integers(len(options))]

    def some(options):
        return [o for o in options if rng.random() < 0.5] or [one(options, 0)]

    return [
        {
            "Your email": f"person{k}@example.org",
            "Gender": one(["Woman", "Man", "Non-binary"], 0),
            SEEKING: some(MULTI[SEEKING]),
            "How old are you?": int(rng.integers(19, 40)),
            "I like a tidy room.": one(AGREEMENT),
            "How loud is your music?": one([1, 2, 3, 4, 5]),
            f"{GRID} [cook]": one(FREQUENCY),
            f"{GRID} [travel]": one(FREQUENCY),
            DRINK: some(DRINKS),
            "Which pet would you pick?": one(["Dog", "Cat", "None"]),
            "Kilometres cycled a week": round(float(rng.uniform(0, 90)), 1),
            "Tell us about yourself": f'I am number {k}, and\nI say "hello"; often.',
        }
        for k in range(size)
    ]


def save(path, rows, encoding="utf-8", **dialect):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding=encoding) as file:
            csv.writer(file, **dialect).writerows(rows)
    return path


def _cells(person, join, end=""):
    return [join.join(a) + end if isinstance(a, list) else a for a in person.values()]


def _times(people):
    return [(START + timedelta(hours=k), k, person) for k, person in enumerate(people)]


def google(people):
    rows = [[f"{t:%Y/%m/%d %I:%M:%S %p} GMT+4", *_cells(p, ";")] for t, _, p in _times(people)]
    return [["Timestamp", *people[0]], *rows]


def sheets(people):
    rows = [[f"{t:%m/%d/%y %H:%M}", *_cells(p, ", ")] for t, _, p in _times(people)]
    return [["Timestamp", *people[0]], *rows]


def microsoft(people):
    header = ["ID", "Start time", "Completion time", "Email", "Name"]
    header += [question.replace(" ", " \n", 1) for question in people[0]]
    rows = [[k + 1, t, t, "anonymous", None, *_cells(p, ";", ";")] for t, k, p in _times(people)]
    return [header, *rows]


def typeform(people):
    marked = [q.replace("tidy", "*tidy*").replace("pet", "_pet_") for q in people[0]]
    marked = [q.replace("music", "[music](https://example.org)") for q in marked]
    rows = [[f"t{k}x", *_cells(p, ", "), "", "", f"{t}"] for t, k, p in _times(people)]
    return [["#", *marked, "More?", "More?", "Submit Date (UTC)"], *rows]


def qualtrics(people, status=("IP Address", "Survey Preview"), finished=("TRUE", "FALSE")):
    """With a preview and an unfinished response at the end."""
    own = ["StartDate", "EndDate", "Status", "Progress", "Finished", "ResponseId", "UserLanguage"]
    local = ["Anfang", "Ende", "Antworttyp", "Stand", "Beendet", "Antwort-ID", "Sprache"]
    ids = [f"Q{k}_1" if "[" in q else f"Q{k}" for k, q in enumerate(people[0])]
    texts = [
        q.replace("[", "- ").rstrip("]") + " - Selected Choice" * (q in MULTI) for q in people[0]
    ]
    rows = [own + ids, local + texts, [json.dumps({"ImportId": name}) for name in own + ids]]
    extra = [people[0] | {"Your email": f"{name}@example.org"} for name in ("test", "left")]
    for t, k, person in _times(people + extra):
        marks = [status[k == len(people)], 100 - k % 2, finished[k > len(people)]]
        rows.append([f"{t}", f"{t}", *marks, f"R_{k}", "DE", *_cells(person, ",")])
    return rows


def surveymonkey(people):
    top, second = ["Respondent ID", "Collector ID", "Start Date", "End Date"], [""] * 4
    for question in people[0]:
        stem, _, row = question.rstrip("]").partition(" [")
        for part in MULTI.get(question, [row or "Response"]):
            top.append("" if stem in top else stem)
            second.append(part)
    rows = [top, second]
    for t, k, person in _times(people):
        rows.append([11400 + k, 7, *[f"{t:%m/%d/%Y %I:%M:%S %p}"] * 2])
        for question, answer in person.items():
            rows[-1] += (
                [o * (o in answer) for o in MULTI[question]] if question in MULTI else [answer]
            )
    return rows


LAYOUTS = {
    "google.csv": google,
    "sheets.csv": sheets,
    "microsoft.xlsx": microsoft,
    "typeform.csv": typeform,
    "qualtrics.csv": qualtrics,
    "qualtrics-numbers.csv": lambda people: qualtrics(people, (0, 1), (1, 0)),
    "qualtrics.xlsx": lambda people: [r for k, r in enumerate(qualtrics(people)) if k != 2],
    "surveymonkey.csv": surveymonkey,
    "surveymonkey.xlsx": surveymonkey,
}
CONFIG = {
    "id": "Your email",
    "rule": [{"kind": "seeks", "attribute": "Gender", "wants": SEEKING}],
    "question": [
        {"column": "I like a tidy room.", "options": AGREEMENT},
        {"column": "How loud is your music?", "max": 5},
        {"column": f"{GRID} [cook]", "options": FREQUENCY},
        {"column": f"{GRID} [travel]", "options": FREQUENCY},
        {"column": DRINK, "type": "multi", "options": DRINKS},
        {
            "column": "Which pet would you pick?",
            "type": "single",
            "options": ["Dog", "Cat", "None"],
        },
        {"column": "Kilometres cycled a week", "steps": 5},
    ],
}


def digest(cohort):
    """All that scores and rules go by, in a form that compares with ==."""
    everyone = np.indices((len(cohort),) * 2, np.int32).reshape(2, -1)
    return (
        list(cohort.ids),
        [part.tolist() for part in cohort.answers.sheet],
        [part.tolist() for stances in cohort.answers.stances for part in stances],
        [rule.allows(*everyone).tolist() for rule in cohort.rules],
    )
