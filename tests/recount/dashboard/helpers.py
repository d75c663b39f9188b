"""A small answer set, an HTTP client and the timeouts."""

import json

import httpx

TIMEOUT_SECONDS = 120
TIMEOUT_MS = TIMEOUT_SECONDS * 1000
QUESTION_COUNT = 40
MODELS = ("tidy", "steady", "chatty")


def build_answers(models=MODELS, task="sums"):
    """Yield rows for `models`. The third has the highest accuracy, but only 8 outputs with the marker."""
    correct_counts, formatted_counts = (24, 16, 38), (QUESTION_COUNT, QUESTION_COUNT, 8)
    for model, correct_count, formatted_count in zip(models, correct_counts, formatted_counts, strict=False):
        for index in range(QUESTION_COUNT):
            value = index + 100 + (index >= correct_count)
            yield {
                "model": model,
                "task": task,
                "id": f"q{index}",
                "question": f"What is {index} plus 100?",
                "reference": str(index + 100),
                "output": f"Final answer: {value}"
                if index < formatted_count
                else rf"So it is \boxed{{{value}}}.",
            }


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def create_http_client(server, **options):
    return httpx.Client(base_url=server.url, trust_env=False, timeout=TIMEOUT_SECONDS, **options)
