"""What the pages of a programme share."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from flask import abort, current_app, g, redirect, request, url_for
from flask.typing import ResponseReturnValue as Reply
from werkzeug.local import LocalProxy

from tigermatch.text.cells import fold
from tigermatch.ui.decisions import Upload
from tigermatch.ui.desk import Desk

T = TypeVar("T")
MESSAGES = "MESSAGES"
desk: Desk = LocalProxy(lambda: g.desk)  # type: ignore[assignment]


def tell(message: str, is_fault: bool = False) -> None:
    """On the next page that is shown."""
    current_app.config[MESSAGES].append((message, is_fault))


def page_before() -> str:
    referrer = request.referrer or ""
    return referrer if referrer.startswith(request.url_root) else url_for("home")


def back() -> Reply:
    return redirect(page_before(), 303)


def done(then: str | None = None) -> Reply:
    """After a decision: follow its run, if it started one, and go `then` or back."""
    if g.desk.job:
        g.desk.page_after_job = then or page_before()
        return redirect(url_for("programme.results.progress"), 303)
    tell(f"Done: {desk.programme.saved.steps[-1].label}.")
    return redirect(then or page_before(), 303)


def report_job() -> None:
    """Say how the run went that has ended, and put it away."""
    job, g.desk.job = g.desk.job, None
    done = f"Done: {desk.programme.saved.steps[-1].label}."
    tell(desk.plain(job.error) if job.error else done, is_fault=bool(job.error))


def uploads() -> list[Upload | None]:
    files = (request.files.get(name) for name in ("first", "second"))
    return [(file.filename, file.stream) if file and file.filename else None for file in files]


def person_in(handle: str) -> int:
    person = desk.account().by_handle.get(handle)
    return abort(404) if person is None else person


def is_found(text: str, *within: str) -> bool:
    """Whether each word that was searched for stands somewhere `within`."""
    whole = fold(" ".join(within))
    return all(word in whole for word in fold(text).split())


class Page(Generic[T]):
    """The part of a long list that the request asks for."""

    def __init__(self, items: Sequence[T], length: int) -> None:
        self.pages = max(-(-len(items) // length), 1)
        self.number = min(max(request.args.get("page", 1, int), 1), self.pages)
        self.items = items[(self.number - 1) * length : self.number * length]

    def link(self, step: int) -> str:
        values: dict[str, Any] = {
            name: request.args[name] for name in ("q", "show", "order") if name in request.args
        }
        return url_for(str(request.endpoint), page=self.number + step, **values)
