"""The Flask application: what every request does, and the pages that belong to no programme."""

from collections.abc import Iterator
from functools import partial
from typing import Any, get_args

from flask import Blueprint, Flask, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue as Reply
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from tigermatch.errors import InputError
from tigermatch.ui import decisions, input_pages, mail_pages, result_pages
from tigermatch.ui.desk import Desk, Desks
from tigermatch.ui.pages import MESSAGES, back, report_job, tell, uploads
from tigermatch.ui.programme import SUFFIXES, UPLOAD, Programme, Purpose, programme_folders

LONGEST_REQUEST = 2 * UPLOAD.most + 100_000  # bytes: two files and a few fields
_WHILE_BUSY = ("programme.results.progress", "programme.results.stop")


def create_app(desks: Desks) -> Flask:
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=LONGEST_REQUEST, DESKS=desks, **{MESSAGES: []})
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals.update(suffixes=",".join(SUFFIXES), upload_limit=UPLOAD.most)
    app.jinja_env.globals["messages"] = partial(_messages, app.config[MESSAGES])
    app.jinja_env.filters.update(count="{:,}".format, sentence=_sentence)

    @app.before_request
    def take_turn() -> None:
        if request.endpoint != "static":
            request.form  # noqa: B018 (it reads an upload, for which nobody else need wait)
            g.has_turn = desks.lock.acquire()

    @app.teardown_request
    def end_turn(_: BaseException | None) -> None:
        if g.pop("has_turn", False):
            desks.lock.release()

    app.add_url_rule("/", "home", partial(_home, desks))
    app.add_url_rule("/", "start", partial(_start, desks), methods=["POST"])
    app.register_blueprint(_programme_pages(desks))
    app.register_error_handler(InputError, _refused)
    app.register_error_handler(HTTPException, _failed)
    return app


def _programme_pages(desks: Desks) -> Blueprint:
    pages = Blueprint("programme", __name__, url_prefix="/programmes/<programme>")
    for module in (input_pages, result_pages, mail_pages):
        pages.register_blueprint(module.pages)

    @pages.url_value_preprocessor
    def take_name(_: str | None, values: dict[str, Any] | None) -> None:
        g.name = (values or {}).pop("programme")

    @pages.url_defaults
    def give_name(_: str, values: dict[str, Any]) -> None:
        values.setdefault("programme", g.get("name"))

    @pages.before_request
    def open_desk() -> Reply | None:
        g.desk = desk = desks.get(g.name) or abort(404)
        if desk.is_busy and request.endpoint not in _WHILE_BUSY:
            if request.method == "POST":
                tell("A run is under way, so nothing was changed.", is_fault=True)
            return redirect(url_for(_WHILE_BUSY[0]), 303)
        if desk.job and request.endpoint not in _WHILE_BUSY:  # it ended while no page watched
            report_job()
        if request.form.get("changes", now := str(desk.programme.saved.changes)) != now:
            raise InputError("That page was out of date, so nothing was changed. Look again.")
        return None

    @pages.get("/")
    def resume() -> Reply:
        page = ".results.matches" if g.desk.state.run else ".input.columns"
        return redirect(url_for(page), 303)

    @pages.post("/undo")
    def undo() -> Reply:
        tell(f"Undone: {g.desk.programme.undo()}.")
        return back()

    @pages.post("/delete")
    def delete() -> Reply:
        if not request.form.get("sure"):
            raise InputError("Tick the box to delete the programme.")
        desks.delete(g.name)
        tell("The programme is deleted, with its exports and results.")
        return redirect(url_for("home"), 303)

    return pages


def _home(desks: Desks) -> Reply:
    programmes = {}
    for name in programme_folders(desks.root):
        try:
            programmes[name] = (desk := desks.get(name)) and desk.programme
        except InputError as error:
            tell(str(error), is_fault=True)
    shown = {"programmes": programmes, "purposes": get_args(Purpose), "folder": desks.root}
    return render_template("home.html", **shown)


def _start(desks: Desks) -> Reply:
    title, purpose = (request.form.get(name, "") for name in ("title", "purpose"))
    try:
        with Programme.started(desks.root, title, purpose) as programme:
            desk = Desk(programme, desks.standby)
            try:
                decisions.bring_in(desk, uploads())
            except InputError as error:
                raise InputError(desk.plain(error)) from None
    except InputError as error:
        tell(str(error), is_fault=True)
        return _home(desks)  # with what was typed
    return redirect(url_for("programme.resume", programme=programme.folder.name), 303)


def _refused(error: InputError) -> Reply:
    message = g.desk.plain(error) if "desk" in g else str(error)
    if request.method == "POST":
        tell(message, is_fault=True)
        return back()
    return render_template("problem.html", title="Something needs mending", message=message), 409


def _failed(error: HTTPException) -> Reply:
    if isinstance(error, RequestEntityTooLarge):
        return _refused(UPLOAD.error("That is too large"))
    words = {
        404: "There is no such page. Whatever it showed may have been erased or replaced.",
        500: "Something went wrong in tigermatch. Your work is saved. The window in which you "
        "started it has the details.",
    }
    message = words.get(code := error.code or 500, "The page could not use that request.")
    return render_template("problem.html", title="That did not work", message=message), code


def _messages(waiting: list[tuple[str, bool]]) -> Iterator[tuple[str, bool]]:
    while waiting:
        yield waiting.pop(0)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + "." * (not text.endswith((".", "?")))
