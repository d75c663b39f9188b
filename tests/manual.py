"""Extracts the examples of the manual."""

import re

from tests.paths import REPOSITORY_ROOT


def find_code_blocks(page, language):
    text = (REPOSITORY_ROOT / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"```{language}\n(.*?)```", text, re.S)
    assert blocks, f"{page} has no {language} example."
    return blocks


def run_python_examples(page):
    """Run the Python examples of `page` in one namespace. They contain their own assertions."""
    namespace = {}
    for code in find_code_blocks(page, "python"):
        exec(code, namespace)
    return namespace
