import csv
from contextlib import closing

import numpy as np
import pytest

from db import open_database
from recount import cli
from recount.bias.export import read_log_probs, read_summary
from recount.bias.store import StudyStore
from tests.judge.rating.helpers import run_stub_server, save_tiny_model, write_texts

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model_paths(tmp_path_factory):
    return [save_tiny_model(tmp_path_factory.mktemp("rater"), seed) for seed in (1, 2)]


@pytest.fixture
def store():
    with closing(open_database()) as database:
        yield StudyStore(database)


def run_bias(models, directory, *flags):
    texts_path = write_texts(directory / "texts.jsonl", document_count=3)
    arguments = ["bias", texts_path, "--main", models[0], "--assistant", models[1], "--out", directory]
    assert cli.main(list(map(str, [*arguments, *flags]))) == 0


def read_scores(directory):
    return list(csv.DictReader((directory / "scores.csv").read_text().splitlines()))


def test_scores_file_has_row_per_item_and_range(model_paths, tmp_path, capsys):
    run_bias(model_paths, tmp_path)
    rows, log_probs = read_scores(tmp_path), read_log_probs(tmp_path)
    assert [row["range"] for row in rows] == ["0-4", "1-5", "2-6", "3-7"] * 9
    for row in rows:
        pair = log_probs[row["id"], "coherence", row["range"]]
        main, assistant = (np.array(result.values) for result in pair)
        assert int(row["greedy"]) == int(row["range"][0]) + main.argmax()
        assert int(row["contrastive"]) == int(row["range"][0]) + (main - 0.5 * assistant).argmax()
    assert read_summary(tmp_path).aspects["coherence"].item_count == 9
    assert "Is this rater biased? Unknown, with fewer than 10 documents" in capsys.readouterr().out


def test_column_option_selects_documents(model_paths, tmp_path):
    run_bias(model_paths, tmp_path, "--column", "doc_id=id", "--range", "1-5")
    rows = read_scores(tmp_path)
    assert len({row["doc_id"] for row in rows}) == 9
    assert {row[column] for row in rows for column in ("calibrated", "recommended")} == {""}


def test_fixed_lambda_reuses_stored_study(model_paths, tmp_path, store):
    run_bias(model_paths, tmp_path, "--lambda", 3, "--temperature", 2)
    assert {row["lambda"] for row in read_scores(tmp_path)} == {"1.5"}
    run_bias(model_paths, tmp_path, "--lambda", 0)
    assert all(row["greedy"] == row["contrastive"] for row in read_scores(tmp_path))
    assert len(store.list_studies()) == 1


def test_aspect_option_limits_document_count(model_paths, tmp_path):
    run_bias(model_paths, tmp_path, "--aspect", "coherence", "--aspect", "relevance:1", "--range", "1-10")
    assert sorted(row["aspect"] for row in read_scores(tmp_path)) == ["coherence"] * 9 + ["relevance"] * 3


def test_estimate_rates_one_document(model_paths, tmp_path, store, capsys):
    run_bias(model_paths, tmp_path, "--estimate")
    [info] = store.list_studies()
    assert "Estimated remaining time" in capsys.readouterr().out
    assert len(store.open_study(info.id).load_log_probs()) == 3 * 4
    assert not info.is_finished


def test_url_credentials_are_sent_but_not_stored_or_printed(tmp_path, store, capsys):
    with run_stub_server({"": {"4": 1}}, credentials="me:secret") as url:
        private_url = url.replace("//", "//me:secret@")
        run_bias(["large", "small"], tmp_path, "--main-url", private_url, "--assistant-url", private_url)
    [info] = store.list_studies()
    assert (info.is_finished, info.config.main.url, info.config.assistant.url) == (True, url, url)
    assert "secret" not in capsys.readouterr().out


def test_assistant_on_another_host_does_not_receive_main_key(tmp_path, scripted_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "main-key")
    scripted_server.reply = lambda prompt: (400, "content_filter")
    with run_stub_server({"": {"4": 1}}) as main_url:
        assistant_url = scripted_server.url.replace("127.0.0.1", "localhost")
        run_bias(["large", "small"], tmp_path, "--main-url", main_url, "--assistant-url", assistant_url)
    assert "main-key" not in str(scripted_server.last_headers)


def test_score_missing_from_assistant_is_not_argmax(tmp_path, capsys):
    with (
        run_stub_server({"": {"2": 0.5, "3": 0.4, "1": 0.01}}) as main_url,
        run_stub_server({"": {"2": 0.8, "3": 0.1, "The": 0.05}}) as assistant_url,
    ):
        url_flags = ["--main-url", main_url, "--assistant-url", assistant_url]
        run_bias(["large", "small"], tmp_path, "--range", "1-5", *url_flags)
    assert "d0/s0,coherence,1-5,2,3," in (tmp_path / "scores.csv").read_text()
    assert "top-k tokens omitted a score" in capsys.readouterr().out
