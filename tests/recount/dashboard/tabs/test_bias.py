import csv
import signal

import pytest
from playwright.sync_api import expect

from recount.bias.answers import build_answers
from recount.bias.export import load_bundled_summary
from tests.judge.rating.helpers import save_tiny_model, write_texts
from tests.recount.dashboard import ui

pytestmark = pytest.mark.browser

# A job imports torch at a low priority, which takes minutes under CPU load.
JOB_TIMEOUT_MS = 600_000


def open_bias_tab(page):
    ui.open_tab(page, "Score-range bias")
    expect(page.locator("#bias-answers")).to_contain_text("SmolLM2-1.7B-Instruct")
    return page


def estimate_study(page, texts_path):
    page.get_by_role("button", name="New study").click()
    page.locator("#study-file input[type=file]").set_input_files(texts_path)
    expect(page.locator("#study-preview")).to_contain_text("Read 9 texts of 3 documents")
    page.get_by_role("button", name="Estimate the time").click()
    expect(page.locator("#study-status")).to_contain_text("Estimated remaining time", timeout=JOB_TIMEOUT_MS)


def open_dropdown(page, label):
    page.get_by_label(label, exact=True).click()
    expect(page.get_by_role("option").first).to_be_visible()
    return page.get_by_role("option")


@pytest.fixture(scope="module")
def tiny_model_server(start_server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("raters")
    pair = f"{save_tiny_model(directory / 'large', seed=1)}+{save_tiny_model(directory / 'small', seed=2)}"
    return start_server(environment={"RECOUNT_BIAS_PAIRS": pair}, shared=True)


def expect_answers(page, aspect):
    expected = [f"{answer.question} {answer.sentence}" for answer in build_answers(aspect)]
    expect(page.locator("#bias-answers section")).to_contain_text(expected)


@pytest.mark.parametrize(("width", "height"), [(1366, 768), (360, 740)])
def test_first_screen_names_recommended_scores(open_page, tiny_model_server, width, height):
    page = open_bias_tab(open_page(tiny_model_server, viewport={"width": width, "height": height}))
    expect_answers(page, load_bundled_summary().aspects["coherence"])
    expect(page.get_by_text("Use the calibrated scores.")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("link", name="Download the scores")).to_be_in_viewport(ratio=1)
    expect(page.locator("table:visible")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_study_with_unknown_columns_finishes_on_real_models(open_page, shared_server, tmp_path):
    texts_path = tmp_path / "notes.csv"
    texts_path.write_text(
        "topic,blurb,grade\n"
        "rain,It rained all day. The match was cancelled.,5\n"
        "rain,Cancelled. He it rained the.,1\n"
        "vote,The council voted. The bridge will reopen.,4\n"
        "vote,Reopen bridge also they.,\n"
    )
    page = open_bias_tab(open_page(shared_server))
    ui.click_button(page, "New study")
    page.locator("#study-file input[type=file]").set_input_files(texts_path)
    preview, status = page.locator("#study-preview"), page.locator("#study-status")
    expect(preview).to_contain_text("Not used: topic, blurb, grade.")
    for label, column, expected in [
        ("Text to rate", "blurb", "Read 4 texts of 4 documents, 0 human coherence ratings."),
        ("Document id", "blurb", "The column 'blurb' cannot be both"),
        ("Document id", "topic", "Read 4 texts of 2 documents"),
        ("Human coherence rating", "grade", "3 human coherence ratings (1 blank)."),
    ]:
        preview.get_by_label(label).select_option(column)
        expect(preview).to_contain_text(expected)

    page.get_by_label("Ranges").fill("5-1")
    ui.click_button(page, "Estimate the time")
    expect(status.get_by_text("must be ascending")).to_be_in_viewport()
    page.get_by_label("Ranges").fill("1-5, 3-7")
    ui.click_button(page, "Estimate the time")
    expect(status.locator("progress")).to_be_in_viewport()
    page.get_by_role("button", name="Run the rest").click(timeout=JOB_TIMEOUT_MS)
    expect(page.locator("#bias-answers")).to_contain_text(
        "SmolLM2-360M-Instruct rated the coherence of 4 texts of 2 documents", timeout=JOB_TIMEOUT_MS
    )
    rows = list(csv.DictReader(ui.download_text(page, "Download the scores").splitlines()))
    assert [row["doc_id"] for row in rows] == ["rain"] * 4 + ["vote"] * 4
    assert len({row["calibrated"] for row in rows}) == 8
    assert all(row["recommended"] == row.get(row["recommended_decoding"], "") for row in rows)
    assert all(float(row["main_outside"]) < 0.5 for row in rows)


def test_slider_updates_bundled_study(open_page, tiny_model_server):
    page = open_bias_tab(open_page(tiny_model_server))
    aspects = load_bundled_summary().aspects
    page.get_by_role("button", name="Try other amounts of contrast").click()
    row = page.locator("#bias-charts tr", has_text="Contrastive").first
    chart = page.locator("#bias-charts recount-plot").first
    figures = set()
    for key, weight in (("Home", 0), ("End", 2)):
        page.locator("#bias-controls input[type=range]").press("ArrowRight")
        page.locator("#bias-controls input[type=range]").press(key)
        expect(row.locator("td").first).to_have_text(str(weight))
        expect(row).to_contain_text(
            f"{aspects['coherence'].find_nearest_metrics('likeliest', weight).cross_range_distance.value:.1f}"
        )
        expect(chart.locator(".barlayer .trace")).to_have_count(3)
        figures.add(chart.get_attribute("figure"))
    assert len(figures) == 2
    page.get_by_label("relevance").first.check()
    expect_answers(page, aspects["relevance"])
    expect(page.locator("#bias-summary")).to_contain_text("Quoted, not measured here")


def test_study_persists_across_restarts_and_is_private(open_page, tiny_model_server, tmp_path):
    page = open_bias_tab(open_page(tiny_model_server))
    estimate_study(page, write_texts(tmp_path / "texts.jsonl", document_count=3))
    assert not list(tiny_model_server.directory.rglob("texts.jsonl"))

    def restart_and_reopen(stop_signal):
        tiny_model_server.restart(stop_signal)
        page.goto(tiny_model_server.url)
        open_dropdown(open_bias_tab(page), "Study").filter(has_text="texts.jsonl").click()

    restart_and_reopen(signal.SIGKILL)
    page.get_by_role("button", name="Run the rest").click()
    expect(page.locator("#bias-answers")).to_contain_text(
        "large rated the coherence of 9 texts", timeout=JOB_TIMEOUT_MS
    )
    restart_and_reopen(signal.SIGTERM)
    expect(page.locator("#bias-answers")).to_contain_text("large rated")
    page.get_by_role("button", name="Try other amounts of contrast").click()
    expect(page.locator("#bias-charts")).to_contain_text("<b>s0</b>")
    download_link = page.get_by_role("link", name="Download the scores")
    download_url = f"{tiny_model_server.url}/{download_link.get_attribute('href')}"
    assert len(page.request.get(download_url).text().splitlines()) == 1 + 9 * 4

    other_page = open_bias_tab(open_page(tiny_model_server))
    assert other_page.request.get(download_url).status == 404
    expect(open_dropdown(other_page, "Study")).to_have_count(2)
    other_page.get_by_role("option", name="New study").click()
    expect(open_dropdown(other_page, "Main model and assistant")).to_have_count(1)

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete study").click()
    expect(page.locator("#bias-answers")).to_contain_text("SmolLM2-1.7B-Instruct")
    assert page.request.get(download_url).status == 404
