import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from tests.paths import REPOSITORY_ROOT
from tests.recount.dashboard.helpers import MODELS, build_answers, create_http_client, write_jsonl

pytestmark = pytest.mark.slow

DOCUMENTATION = (REPOSITORY_ROOT / "docs" / "dashboard.md").read_text()


def create_client(server):
    return Client(server.url, verbose=False, analytics_enabled=False)


def request_audit(client, path, **options):
    return client.predict([handle_file(path)], api_name="/audit", methods="regex", **options)


def list_audit_ids(client):
    return [audit["id"] for audit in client.predict(api_name="/list_audits")]


def test_endpoints_match_documentation(server):
    endpoints = create_client(server).view_api(return_format="dict")["named_endpoints"]
    assert set(endpoints) == set(re.findall(r"^\| `(/\w+)`", DOCUMENTATION, re.MULTILINE))


def test_documented_example_runs(shared_server, answers_path, monkeypatch, capsys):
    code = re.search(r"```python\n(.*?)```", DOCUMENTATION, re.DOTALL)[1]
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    monkeypatch.chdir(answers_path.parent)
    answers_path.rename("outputs.jsonl")
    exec(code.replace("http://127.0.0.1:7860", shared_server.url), {})
    assert "chatty, up 2 ranks" in capsys.readouterr().out
    assert "chatty" in Path("report.html").read_text()


def test_client_is_limited_to_owned_audits_and_allowed_judges(shared_server, answers_path):
    client, other_client = create_client(shared_server), create_client(shared_server)
    audit_id = request_audit(client, answers_path)["id"]
    assert list_audit_ids(other_client) == []
    with pytest.raises(AppError, match="There is no audit"):
        other_client.predict(audit_id, api_name="/delete_audit")
    with pytest.raises(AppError, match="allows only these judges"):
        request_audit(other_client, answers_path, checkpoint=str(answers_path.parent))
    assert list_audit_ids(client) == [audit_id]
    client.predict(audit_id, api_name="/delete_audit")
    assert list_audit_ids(client) == []


@pytest.mark.parametrize("columns", [["reference"], {"reference": 3}, 3])
def test_invalid_columns_are_rejected(server, answers_path, columns):
    with pytest.raises(AppError, match="must map fields to column names"):
        request_audit(create_client(server), answers_path, columns=columns)


def test_column_error_names_api_parameter(server, tmp_path):
    path = write_jsonl(tmp_path / "sums.jsonl", (row | {"label": "easy"} for row in build_answers()))
    with pytest.raises(AppError, match=re.escape('pass columns={"label": ""}')):
        request_audit(create_client(server), path)


@pytest.mark.parametrize("threshold", ["high", "nan"])
def test_download_rejects_non_numeric_threshold(server, threshold):
    with create_http_client(server) as client:
        response = client.get("/download/ranking.csv", params={"key": "example", "threshold": threshold})
    assert response.text == "The threshold must be a number from 0 to 1."


def test_concurrent_clients_are_isolated(shared_server, tmp_path):
    common_path = write_jsonl(tmp_path / "concurrent-common.jsonl", build_answers(["common"]))

    def run_client(index):
        client, models = create_client(shared_server), [f"{model}-{index}" for model in MODELS]
        path = write_jsonl(tmp_path / f"concurrent-{index}.jsonl", build_answers(models))
        result = client.predict(
            [handle_file(path), handle_file(common_path)], "regex,hybrid", api_name="/audit"
        )
        scores = {row["model"]: (row["regex_score"], row["hybrid_score"]) for row in result["ranking"]}
        expected = [(60, 60), (40, 40), (20, 95), (60, 60)]
        assert scores == dict(zip([*models, "common"], map(pytest.approx, expected), strict=True))
        assert list_audit_ids(client) == [result["id"]]
        with create_http_client(shared_server, cookies=client.cookies) as http_client:
            assert len(http_client.get(result["downloads"]["verdicts.jsonl"]).text.splitlines()) == 160

    with ThreadPoolExecutor(10) as executor:
        list(executor.map(run_client, range(10)))
    assert not [name for name in shared_server.list_upload_names() if name.startswith("concurrent")]
