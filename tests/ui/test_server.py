"""Whom the page answers, and what it will read and keep."""

import io
import json
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from organiser import export, page_served
from werkzeug.test import Client

from tigermatch.data.limits import Limit
from tigermatch.errors import InputError
from tigermatch.ui import app, programme, setup
from tigermatch.ui.desk import Desks
from tigermatch.ui.server import Guard, serving

OWN = "http://127.0.0.1:8000"


class Visitor:
    def __init__(self, root):
        self.root, guard = root, Guard(app.create_app(Desks(root)))
        self.client, self.token = Client(guard), guard.token

    def get(self, path, **headers):
        return self.client.get(f"/{self.token}{path}", base_url=OWN, headers=headers)

    def post(self, path, origin=OWN, **form):
        headers = {"Origin": origin} if origin else {}
        given = {"base_url": OWN, "headers": headers, "data": form}
        return self.client.post(f"/{self.token}{path}", **given)

    def start(self, content, file="form.csv", title="Spring", origin=OWN):
        first = io.BytesIO(content), file
        return self.post("/", origin, title=title, purpose="friends", first=first)


@pytest.fixture
def form(tmp_path):
    return export(tmp_path / "form.csv").read_bytes()


@pytest.fixture
def visitor(tmp_path):
    (root := tmp_path / "programmes").mkdir()
    return Visitor(root)


@pytest.mark.parametrize("origin", [None, "null", "http://127.0.0.1:8001", "http://example.org"])
def test_a_change_needs_the_origin_of_the_page(visitor, form, origin):
    assert visitor.start(form, origin=origin).status_code == 403
    assert not list(visitor.root.iterdir())


def test_a_request_needs_the_token_and_the_host(visitor):
    assert (
        visitor.get("/").status_code == visitor.get("/", Host="localhost:8000").status_code == 200
    )
    for host in ("example.org:8000", "127.0.0.1", "127.0.0.1.example.org:8000"):
        assert visitor.get("/", Host=host).status_code == 403
    assert visitor.get("/", Origin="http://example.org").status_code == 403
    for path in ("/", "/static/page.js", f"/{visitor.token[:-1]}/", f"/{visitor.token}x/", "/é/"):
        reply = visitor.client.get(path, base_url=OWN)
        assert reply.status_code == 403 and visitor.token not in reply.text


def test_no_page_may_load_anything_else_or_be_kept(visitor):
    for path in ("/", "/nowhere"):
        headers = visitor.get(path).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert headers["Cache-Control"] == "no-store" and "Set-Cookie" not in headers


def test_names_lead_nowhere_outside_its_folder(visitor, form, tmp_path):
    visitor.start(form, "../../../escaped.csv", title="../../up")
    (export,) = visitor.root.glob("*/exports/1/*")
    assert export.name == "escaped.csv" and {p.name for p in tmp_path.iterdir()} == {
        "form.csv",
        "programmes",
    }
    (own := export.parents[2]).rename(tmp_path / "outside")
    own.symlink_to(tmp_path / "outside")
    for name in (own.name, "..", "..%2Foutside"):
        assert Visitor(visitor.root).get(f"/programmes/{name}/columns").status_code == 404


@pytest.mark.parametrize(
    "change", [{"format": 2}, {"steps": [{"label": "", "state": {"exports": ["../x.csv"]}}]}]
)
def test_a_programme_that_cannot_be_trusted_is_named_and_left_alone(visitor, form, change):
    visitor.start(form)
    file = visitor.root / "spring" / "programme.json"
    file.write_text(text := json.dumps(json.loads(file.read_text()) | change))
    assert "is damaged, or is from a later" in Visitor(visitor.root).get("/").text
    assert file.read_text() == text


def test_uploads_past_a_limit_are_refused(visitor, form, monkeypatch):
    monkeypatch.setattr(setup, "ROWS", Limit(20, "rows", ""))
    assert "the limit is 20 rows" in visitor.start(form).text
    monkeypatch.setattr(programme, "UPLOAD", Limit(100, "bytes", ""))
    assert "the limit is 100 bytes" in visitor.start(form).text
    monkeypatch.setattr(app, "LONGEST_REQUEST", 1000)
    assert (visitor := Visitor(visitor.root)).start(form).status_code == 303
    assert "That is too large" in visitor.get("/").text
    assert not list(visitor.root.iterdir())


def test_a_form_from_an_earlier_page_changes_nothing(visitor, form):
    visitor.start(form)
    for solver in ("The best fit over all the pairs", "The best fit for whoever is worst off"):
        visitor.post("/programmes/spring/settings", shown="solver", solver=solver)
    for _ in range(2):
        visitor.post("/programmes/spring/undo", changes="3")
    page = visitor.get("/programmes/spring/settings").text
    assert "out of date" in page and "selected>The best fit over all the pairs" in page


def test_the_command_listens_on_loopback_alone_and_holds_its_folder(tmp_path):
    with page_served(root := tmp_path / "programmes") as home:
        parts = urlsplit(home)
        sockets = [one for one in psutil.net_connections() if one.status == psutil.CONN_LISTEN]
        listening = [one.laddr.ip for one in sockets if one.laddr.port == parts.port]
        assert listening == ["127.0.0.1"]
        (connection := HTTPConnection(parts.netloc)).request("GET", parts.path)
        assert b"Start a programme" in connection.getresponse().read()
        with pytest.raises(InputError, match="already open"), serving(root):
            pass


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port}"), serving(tmp_path, port):
            pass


def test_the_browser_is_not_given_the_token_on_its_command_line(tmp_path, monkeypatch):
    monkeypatch.setattr("webbrowser.open", (opened := []).append)
    with serving(tmp_path) as server:
        server.open_browser()
        assert opened == [server.door.as_uri()] and server.address in server.door.read_text()
    assert not server.door.exists()
