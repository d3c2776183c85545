"""The pages before a run: the files, their columns, and the round's settings."""

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue as Reply

from tigermatch.errors import InputError
from tigermatch.ui import decisions
from tigermatch.ui.erasure import finish_erasing
from tigermatch.ui.options import changes_in, options_of
from tigermatch.ui.pages import back, desk, done, uploads
from tigermatch.ui.programme import State
from tigermatch.ui.setup import Card
from tigermatch.ui.uses import Use

pages = Blueprint("input", __name__)
_MOST_LISTED = 200  # of the people without a candidate
_GONE = "The columns have changed since that page was shown, so nothing was changed."


@pages.get("/files")
def files() -> Reply:
    return render_template("files.html", paths=desk.setup().paths)


@pages.post("/files")
def bring_in() -> Reply:
    decisions.bring_in(desk, uploads())
    finish_erasing(desk)
    has_questions = (setup := desk.setup()).undecided() or setup.uses_without_column()
    return done(url_for("programme.input.columns" if has_questions else "programme.resume"))


@pages.get("/columns")
def columns() -> Reply:
    setup = desk.setup()
    cards = list(enumerate(setup.cards()))
    return render_template(
        "columns.html",
        undecided=[(k, card) for k, card in cards if card.doubt],
        decided=[(k, card) for k, card in cards if not card.doubt],
        without_column=setup.uses_without_column(),
        can_remove=setup.can_remove,
        options_of=options_of,
    )


def _card() -> Card:
    wanted = request.form["column"], request.form["place"]
    for card in desk.setup().cards():
        if (_as_sent(card.name), card.place) == wanted:
            return card
    raise InputError(_GONE)


def _as_sent(text: str) -> str:
    """A browser sends each line break as CR LF."""
    return "\r\n".join(text.splitlines()) if "\n" in text or "\r" in text else text


def _chosen(among: list[str]) -> str:
    for words in among:
        if _as_sent(words) == request.form.get("choice"):
            return words
    raise InputError(_GONE if request.form.get("choice") else "Choose one of the answers first.")


def _use() -> Use:
    if (use := desk.setup().uses.get(request.form["use"])) is None:
        raise InputError(_GONE)
    return use


@pages.post("/columns/answer")
def answer() -> Reply:
    state = desk.setup().answered(card := _card(), _chosen(list(card.choices)))
    return _decided(f"Settle “{card.name}”", state)


def _decided(label: str, state: State) -> Reply:
    (setup := desk.setup(state)).cards()  # so that nothing is kept that this page cannot show
    desk.programme.record(label, desk.less_result_by_rows(state) if setup.has_ids else state)
    return back()


@pages.post("/columns/add")
def add_use() -> Reply:
    card = _card()
    offers = {use.words: use for use in card.offers}
    state = desk.setup().with_use(offers[_chosen(list(offers))])
    return _decided(f"Add a use of “{card.name}”", state)


@pages.post("/columns/remove")
def remove_use() -> Reply:
    if not (setup := desk.setup()).can_remove(use := _use()):
        raise InputError(_GONE)
    return _decided(f"Remove a use of “{use.columns[0]}”", setup.without_use(use))


@pages.post("/columns/change")
def change_use() -> Reply:
    use = _use()
    if changes := changes_in(request.form, options_of(use), use.settings):
        state = desk.setup().with_use_changed(use, changes)
        desk.programme.record(f"Adjust “{use.columns[0]}”", state)
    return back()


@pages.get("/check")
def check() -> Reply:
    """The panel that says who would be left with nobody."""
    setup = desk.setup()
    if undecided := setup.undecided():
        return render_template("check.html", undecided=len(undecided))
    try:
        finish_erasing(desk)
        account = desk.account()
        alone = desk.kept((account, "check"), account.without_candidates)
    except InputError as error:
        return render_template("check.html", fault=desk.plain(error))
    notes = [*setup.remarks(), *map(desk.plain, desk.notes())]
    return render_template(
        "check.html", account=account, alone=alone, most=_MOST_LISTED, notes=notes
    )


@pages.get("/settings")
def settings() -> Reply:
    setup = desk.setup()
    return render_template("settings.html", options=setup.options(), config=setup.config)


@pages.post("/settings")
def change_settings() -> Reply:
    """Keep the settings and, if that button was pressed, match."""
    setup, state = desk.setup(), desk.state
    shown = [option for option in setup.options() if option.name in request.form.getlist("shown")]
    if changes := changes_in(request.form, shown, setup.config):
        desk.programme.record("Change the settings", state.but(options=state.options | changes))
    if "match" not in request.form:
        return back()
    decisions.match(desk, keep=request.form["match"] == "keep")
    return done(url_for("programme.results.matches"))
