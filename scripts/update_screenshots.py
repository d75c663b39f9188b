"""Captures the manual's pictures of the Results tab: `python -m scripts.update_screenshots`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page, sync_playwright

IMAGE_DIRECTORY = Path(__file__).parents[1] / "docs" / "images"
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
TIMEOUT_MS = 180_000
WIDTH, MARGIN = 1180, 10


def save_screenshot(page: Page, filename: str, first_selector: str, last_selector: str) -> None:
    """Capture the page from the top of one element to the bottom of another."""
    first, last = (
        page.locator(selector).first.bounding_box() for selector in (first_selector, last_selector)
    )
    assert first and last
    path, top = IMAGE_DIRECTORY / filename, max(first["y"] - MARGIN, 0)
    height = last["y"] + last["height"] + MARGIN - top
    page.screenshot(path=path, clip={"x": 0, "y": top, "width": WIDTH, "height": height})
    # A palette makes the file a third of the size.
    Image.open(path).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(path, optimize=True)


def capture_pages(page: Page, url: str) -> None:
    page.set_default_timeout(TIMEOUT_MS)
    page.goto(url)
    page.wait_for_selector("#ranking .scatterlayer .trace")
    save_screenshot(page, "ranking-diff.png", ".page-header", "#ranking")
    page.goto(f"{url}/?audit=example&task=trivia&tab=Answers")
    page.wait_for_selector("#answers .rc-card")
    save_screenshot(page, "page-answers.png", "#filters", "#answers .rc-card")


def main() -> None:
    with TemporaryDirectory() as directory, sync_playwright() as playwright:
        command = [sys.executable, "-u", "-m", "recount", "serve", "--db", f"{directory}/recount.db"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                url = next(match[0] for line in server.stdout if (match := re.search(r"http://\S+", line)))
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
                )
                page = browser.new_page(viewport={"width": WIDTH, "height": 1200}, device_scale_factor=1.5)
                capture_pages(page, url)
            finally:
                server.terminate()
                server.communicate()


if __name__ == "__main__":
    main()
