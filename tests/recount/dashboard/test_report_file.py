"""report.html, opened from disk in an offline browser."""

import pytest
from playwright.sync_api import expect

from leaderboard.report.data import collect_report_data
from leaderboard.report.export import write_outputs
from tests.leaderboard.report.factories import (
    MALICIOUS_MODEL,
    MALICIOUS_OUTPUT,
    build_answers,
    build_dataset,
    build_malicious_dataset,
    create_audit,
)
from tests.recount.dashboard.helpers import TIMEOUT_MS

pytestmark = pytest.mark.browser

MOBILE_VIEWPORT = {"width": 360, "height": 740}
DESKTOP_VIEWPORT = {"width": 1280, "height": 800}
# Returns the vertical offset in pixels of each line's endpoints from the center of its model's row.
LINE_OFFSETS_SCRIPT = """chart => [...chart.querySelectorAll('[data-line]')].map(row => {
    const plot = chart.querySelector('recount-plot').shadowRoot;
    const points = plot.querySelectorAll(`.trace${row.dataset.line} .point`);
    const getCenter = shape => shape.getBoundingClientRect().top + shape.getBoundingClientRect().height / 2;
    return Math.abs(getCenter(points[row.closest('.rc-before') ? 0 : points.length - 1]) - getCenter(row));
})"""


@pytest.fixture
def open_report(browser, tmp_path):
    errors = []
    with browser.new_context(offline=True) as context:
        context.set_default_timeout(TIMEOUT_MS)

        def create_page(rows, viewport=DESKTOP_VIEWPORT):
            audit = create_audit(rows, tmp_path)
            write_outputs(audit, collect_report_data(audit), tmp_path)
            page = context.new_page()
            page.set_viewport_size(viewport)
            page.on("pageerror", errors.append)
            page.on("console", lambda message: errors.append(message.text))
            page.on("request", lambda request: request.is_navigation_request() or errors.append(request.url))
            page.goto((tmp_path / "report.html").as_uri())
            expect(page.locator(".rc-slope-chart .trace")).to_have_count(len({row["model"] for row in rows}))
            return page

        yield create_page
    assert not errors


def test_report_shows_largest_rank_shift_evidence_and_settings(open_report):
    page = open_report(build_dataset())
    expect(page.locator(".rc-summary").first).to_contain_text("The biggest mover is riser")
    expect(page.locator(".rc-after .rc-row").first).to_contain_text("▲ 3", use_inner_text=True)
    expect(page.locator(".rc-bars .trace").first).to_be_attached()
    expect(page.locator(".rc-output mark").first).to_have_text("106")
    page.get_by_text("References that may be incorrect").click()
    expect(page.get_by_text("What is 59 plus 100?")).to_be_visible()
    for setting in ("leaderboard.jsonl", "Final answer:", "threshold 0.5", "seed 0"):
        expect(page.locator(".rc-settings")).to_contain_text(setting)


def test_hover_highlights_line_and_both_rows(open_report):
    page = open_report(build_dataset())
    page.locator('.rc-before [data-model="riser"]').hover()
    expect(page.locator(".rc-highlighted .rc-name")).to_have_text(["riser", "riser"])
    expect(page.locator(".rc-slope-chart .traceline3.focus")).to_have_count(1)


def test_user_text_is_escaped(open_report):
    page = open_report(build_malicious_dataset())
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    for selector in (".rc-after", ".rc-bars", ".rc-heatmap", ".rc-table", ".rc-card"):
        expect(page.locator(f"{selector} .rc-name").first).to_have_text(MALICIOUS_MODEL)
    expect(page.locator(".rc-heatmap thead")).to_contain_text("</script><script>window.ran=1</script>")
    expect(page.locator(".rc-output").first).to_contain_text(MALICIOUS_OUTPUT)
    assert page.locator("body img, body script, .rc-output b").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("viewport", [MOBILE_VIEWPORT, DESKTOP_VIEWPORT], ids=["mobile", "desktop"])
@pytest.mark.parametrize("model_count", [2, 50])
def test_lines_align_with_rows_without_overflow(open_report, model_count, viewport):
    names = ["a-very-long-name" * 9, *(f"model-{number}" for number in range(1, model_count))]
    rows = [
        row
        for index, name in enumerate(names)
        for row in build_answers(name, index + 5, range(index * 7 % 50))
    ]
    page = open_report(rows, viewport)
    assert max(page.locator(".rc-slope-chart").evaluate(LINE_OFFSETS_SCRIPT)) < 2
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
