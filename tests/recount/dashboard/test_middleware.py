import re

import pytest
from playwright.sync_api import expect
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection

from recount.dashboard.middleware import is_local_request
from tests.recount.dashboard import ui
from tests.recount.dashboard.helpers import build_answers, create_http_client, write_jsonl

PRIVATE_MODEL = "unreleased-model"


def post_upload(client, content, name="answers.jsonl"):
    return client.post("/gradio_api/upload", files={"files": (name, content)})


def request_local_path(server, path, headers=None):
    """Call the handler of the "Read from there" button, and return the response body."""
    with create_http_client(server, headers=headers) as client:
        config = client.get("/config").json()
        ids_by_label = {
            component["props"].get("label"): component["id"] for component in config["components"]
        }
        input_id = ids_by_label["A file or directory on this machine"]
        index = next(handler["id"] for handler in config["dependencies"] if input_id in handler["inputs"])
        body = {"fn_index": index, "data": [{}, None, None, str(path), "", "", ""], "session_hash": "s"}
        return client.post("/gradio_api/run/predict", json=body).text


@pytest.mark.parametrize(
    ("headers", "http_version", "expected"),
    [
        ({}, "1.1", True),
        ({"Origin": "http://localhost:7860"}, "1.1", True),
        ({"Origin": "http://[::1]:7860"}, "1.1", True),
        ({}, "1.0", False),
        ({"Via": "1.1 proxy"}, "1.1", False),
        *(({"Origin": origin}, "1.1", False) for origin in ("https://recount.example", "null", "http://[")),
    ],
)
def test_proxied_or_cross_origin_request_is_not_local(headers, http_version, expected):
    raw_headers = Headers({"Host": "127.0.0.1:7860"} | headers).raw
    scope = {"type": "http", "http_version": http_version, "path": "/", "headers": raw_headers}
    assert is_local_request(HTTPConnection(scope)) is expected


@pytest.mark.browser
def test_sessions_cannot_access_each_others_audits(shared_server, open_page, tmp_path):
    page, request_bodies = open_page(shared_server), []
    page.on(
        "request", lambda request: "/run/" in request.url and request_bodies.append(request.post_data_json)
    )
    ui.run_audit(
        page, write_jsonl(tmp_path / "private.jsonl", build_answers([PRIVATE_MODEL, "b", "c"])), "Ann's"
    )
    assert "private.jsonl" not in shared_server.list_upload_names()
    ui.open_tab(page, "Answers")
    expect(page.locator("#answers .pager").first).to_be_visible()
    ui.label_first_answer(page)
    audit_id = re.search(r"audit=([\w-]+)", page.url)[1]

    other_page = open_page(shared_server)
    other_page.goto(page.url)
    expect(other_page.locator("#audit-notice")).to_contain_text("belongs to another browser")
    ui.open_tab(other_page, "My audits")
    expect(other_page.locator("#audits")).to_contain_text("You have no audits yet")

    # Replay the first session's requests, and then pass its audit id as every input of every handler.
    handlers = other_page.request.get(f"{shared_server.url}/config").json()["dependencies"]
    for value in (audit_id, f"{audit_id} renamed"):
        request_bodies += [
            {"fn_index": handler["id"], "data": [value] * len(handler["inputs"])} for handler in handlers
        ]
    for body in request_bodies:
        text = other_page.request.post(f"{shared_server.url}/gradio_api/run/predict", data=body).text()
        assert PRIVATE_MODEL not in text and "plus 100" not in text
    for filename in ("report.html", "verdicts.jsonl", "labels.jsonl"):
        url = f"{shared_server.url}/download/{filename}?key={audit_id}"
        assert (page.request.get(url).status, other_page.request.get(url).status) == (200, 404)

    page.reload()
    ui.expect_label_count(page, 1)
    ui.open_tab(page, "Ranking")
    expect(ui.get_ranked_names(page, "before").first).to_have_text(PRIVATE_MODEL)
    expect(ui.find_audit_row(page, "Ann's")).to_be_visible()


@pytest.mark.slow
def test_files_are_not_served_and_uploads_of_other_sessions_are_rejected(shared_server, answers_path):
    with create_http_client(shared_server) as client, create_http_client(shared_server) as other_client:
        [upload_path] = post_upload(client, answers_path.read_bytes()).json()
        for path in (upload_path, shared_server.directory / "recount.db"):
            assert other_client.get(f"/gradio_api/file={path}").status_code == 404
        for path in (upload_path, f"{shared_server.url}/download/example.jsonl"):
            file = {"path": path, "meta": {"_type": "gradio.FileData"}}
            assert other_client.post("/gradio_api/call/audit", json={"data": [[file]]}).status_code == 400


@pytest.mark.slow
def test_only_local_session_reads_local_path(shared_server, server, answers_path):
    directory = answers_path.parent
    assert "Only this server's owner" in request_local_path(shared_server, directory)
    assert "Reading the answers" in request_local_path(server, directory)
    for headers in ({"X-Forwarded-For": "192.0.2.1"}, {"Host": "recount.example"}, {"Via": "1.1 proxy"}):
        assert "Only this server's owner" in request_local_path(server, directory, headers)


@pytest.mark.slow
def test_default_server_has_no_analytics_or_cookie(server):
    with create_http_client(server) as client:
        response = client.get("/config")
    assert response.json()["analytics_enabled"] is False
    assert not response.cookies


@pytest.fixture(scope="module")
def space_server(start_server):
    limits = {"RECOUNT_MAX_UPLOAD_MB": "1", "RECOUNT_MAX_STORED_ANSWERS": "100"}
    return start_server({"SPACE_ID": "someone/recount", **limits}, host="127.0.0.1")


@pytest.mark.browser
def test_space_shows_storage_warning_and_enforces_quota(space_server, open_page, answers_path):
    page = open_page(space_server)
    expect(page.get_by_text("last until its next restart")).to_be_visible()
    ui.upload_files(page, answers_path)
    expect(page.locator("#read-status [role=alert]")).to_contain_text("100 answers")
    ui.click_button(page, "Start over")
    expect(page.locator("#read-status")).to_be_hidden()


@pytest.mark.slow
def test_upload_limit_applies_per_request_and_in_total(space_server):
    with create_http_client(space_server) as client:
        client.get("/config")
        assert post_upload(client, b"x" * 1_100_000).status_code == 413
        for name in ("old.jsonl", "new.jsonl"):
            assert post_upload(client, b"x" * 600_000, name).is_success
    assert {"old.jsonl", "new.jsonl"} & set(space_server.list_upload_names()) == {"new.jsonl"}


@pytest.mark.slow
def test_https_cookie_is_partitioned(space_server):
    with create_http_client(space_server) as client:
        cookie = client.get("/", headers={"X-Forwarded-Proto": "https"}).headers["set-cookie"]
    assert cookie.endswith("HttpOnly; SameSite=None; Secure; Partitioned")
