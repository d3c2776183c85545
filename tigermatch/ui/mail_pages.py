"""The pages after a run: its mails, its files, and the next round."""

from pathlib import Path

import pandas as pd
from flask import Blueprint, abort, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue as Reply

from tigermatch.errors import InputError
from tigermatch.ui import decisions
from tigermatch.ui.job import COMMANDS
from tigermatch.ui.options import changes_in
from tigermatch.ui.pages import Page, back, desk, done, is_found

pages = Blueprint("mails", __name__)
_MAILS = 10  # on a page
_MAIL, _REPORT = "mail.csv", "report.html"
_DOWNLOADS = {
    _MAIL: "The mails",
    "matches.csv": "The pairs",
    "groups.csv": "The groups",
    "unmatched.csv": "Who is left out, and why",
    "changes.csv": "What changed since the mails before",
    "broken.csv": "The broken rules",
    _REPORT: "A report that names nobody",
}
_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def _downloads(run: int) -> dict[str, Path]:
    """Mails go only with this round's result while it is up to date, as consent can be revoked."""
    folder = desk.programme.results(run)
    files = {name: folder / name for name in _DOWNLOADS if (folder / name).is_file()}
    if run != desk.state.run or desk.is_out_of_date():
        files.pop(_MAIL, None)
    return {
        n: path for n, path in files.items() if path.resolve().is_relative_to(desk.programme.folder)
    }


@pages.get("/mails")
def mails() -> Reply:
    if (run := desk.state.run) is None:
        return redirect(url_for("programme.input.settings"), 303)
    setup, files, table = desk.setup(), _downloads(run), pd.DataFrame()
    if _MAIL in files:
        table = pd.read_csv(files[_MAIL], dtype=str, keep_default_na=False, encoding="utf-8-sig")
    text, rows = request.args.get("q", "").strip(), table.to_numpy().tolist()
    own = [k for k, name in enumerate(table) if str(name).startswith("recipient")]
    rows = [row for row in rows if not text or is_found(text, *(row[k] for k in own))]
    return render_template(
        "mails.html",
        account=desk.account(),
        arrangement=desk.arrangement(),
        out_of_date=desk.is_out_of_date(),
        can_repair=desk.can_repair(run, desk.state),
        summary=desk.summary(run),
        files={name: _DOWNLOADS[name] for name in files},
        columns=list(table),
        statuses=table["status"].value_counts().to_dict() if "status" in table else {},
        page=Page(rows, _MAILS),
        options=setup.mail_options(),
        config=setup.config,
    )


@pages.post("/mails")
def change_mails() -> Reply:
    setup, state = desk.setup(), desk.state
    if not (changes := changes_in(request.form, setup.mail_options(), setup.config)):
        return back()
    decisions.change_mails(desk, state.but(options=state.options | changes))
    return done()


@pages.post("/mails/sent")
def mark_sent() -> Reply:
    decisions.mark_sent(desk)
    return done()


@pages.post("/mails/everyone")
def mail_everyone() -> Reply:
    decisions.mail_everyone(desk)
    return done()


@pages.get("/runs/<int:run>/<name>")
def download(run: int, name: str) -> Reply:
    if run not in (desk.state.run, *desk.state.history):
        raise InputError("That file is of a result that has since been replaced.")
    path = _downloads(run).get(name) or abort(404)
    if name != _REPORT:
        return send_file(path, "text/csv", as_attachment=True, conditional=False)
    return path.read_bytes(), {"Content-Security-Policy": _REPORT_POLICY}


@pages.get("/rounds")
def rounds() -> Reply:
    state, commands = desk.state, ""
    earlier = [
        (run, desk.summary(run), {name: _DOWNLOADS[name] for name in _downloads(run)})
        for run in state.history
    ]
    folder = desk.programme.run_folder(state.run or 0)
    if (folder / COMMANDS).exists():
        commands = (folder / COMMANDS).read_text(encoding="utf-8")
    return render_template("rounds.html", earlier=earlier, folder=folder, commands=commands)


@pages.post("/rounds")
def next_round() -> Reply:
    decisions.next_round(desk)
    return done(url_for("programme.input.files"))
