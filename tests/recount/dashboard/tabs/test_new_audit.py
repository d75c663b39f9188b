import csv
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.recount.dashboard import ui
from tests.recount.dashboard.helpers import MODELS, build_answers, write_jsonl

pytestmark = pytest.mark.browser


def drop_fields(names, rows):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def test_ambiguous_columns_are_mapped_in_form(page, tmp_path):
    with (tmp_path / "table.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["model", "question", "answer", "text_2"])
        writer.writerows(
            [row["model"], row["question"], row["reference"], row["output"]] for row in build_answers()
        )
    ui.upload_files(page, tmp_path / "table.csv")
    expect(page.locator("#read-status table")).to_contain_text("Final answer: 100")
    page.locator("[name=reference_column]").select_option(label="answer")
    page.locator("[name=output_column]").select_option(label="text_2")
    ui.click_button(page, "Read the files this way")
    expect(page.locator("#preview .section-title")).to_have_text("3 models, 1 task, 120 answers")


def write_csv(path, headers, model):
    with path.open("w", newline="") as file:
        rows = ([row["question"], row["reference"], row["output"], "7"] for row in build_answers([model]))
        csv.writer(file).writerows([headers, *rows])
    return path


def test_columns_are_mapped_per_file_and_typed_names_are_kept(page, tmp_path):
    ui.upload_files(
        page,
        write_csv(tmp_path / "known.csv", ["question", "gold", "response", "draft"], "known"),
        write_csv(tmp_path / "german.csv", ["Frage", "Soll", "Ist", "draft"], "german"),
    )
    known, german = (page.locator(".table-mapping", has_text=name) for name in ("known.csv", "german.csv"))
    expect(page.locator("#read-status")).to_contain_text("Skipped: 1 table whose columns")
    expect(page.locator("#preview")).to_contain_text("read “gold” as reference")
    page.get_by_label("Name of the model known").fill("renamed")
    page.get_by_label("Name", exact=True).fill("Mapped")

    for field, column in (("question", "Frage"), ("reference", "Soll"), ("output", "Soll")):
        german.locator(f"[name={field}_column]").select_option(label=column)
    ui.click_button(page, "Read the files this way")
    expect(page.locator("#error-banner")).to_contain_text("“Soll” is chosen for reference and output")
    german.locator("[name=output_column]").select_option(label="Ist")
    ui.click_button(page, "Run the audit")
    expect(page.locator("#form-error")).to_contain_text("You changed a column")

    known.locator("summary").first.click()
    known.locator("[name=output_column]").select_option(label="draft")
    ui.click_button(page, "Read the files this way")
    expect(page.locator("#preview .section-title")).to_have_text("2 models, 1 task, 80 answers")
    expect(page.get_by_label("Name of the model known")).to_have_value("renamed")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Mapped")
    ui.start_audit(page, "Mapped", ["regex"])
    expect(ui.get_ranked_names(page, "after")).to_have_text(["german", "renamed"])
    expect(page.locator("#ranking .rc-after .rc-score b")).to_have_text(["60.0", "0.0"])


def test_references_are_joined_from_second_file(page, tmp_path):
    references = drop_fields({"model", "output"}, build_answers(["one"]))
    ui.upload_files(
        page, write_jsonl(tmp_path / "outputs.jsonl", drop_fields({"reference"}, build_answers()))
    )
    expect(page.locator("#read-status")).to_contain_text("no column contains the reference")
    expect(page.locator("#read-status")).not_to_contain_text("--")
    page.get_by_role("button", name="References in a second file").click()
    page.locator("#references input[type=file]").set_input_files(
        write_jsonl(tmp_path / "references.jsonl", references)
    )
    expect(page.locator("#preview .section-title")).to_have_text("3 models, 1 task, 120 answers")


def test_zip_preview_allows_editing_names_and_pattern(server, page, answers_path, tmp_path):
    with zipfile.ZipFile(tmp_path / "results.zip", "w") as archive:
        archive.write(answers_path, "results/answers.jsonl")
        archive.writestr("results/notes.txt", "Run on Tuesday.")
    ui.upload_files(page, tmp_path / "results.zip")
    expect(page.locator("#preview")).to_contain_text("notes.txt")
    page.get_by_label("Name of the model chatty").fill("wordy")
    page.get_by_label("Name of the task sums").fill("addition")
    page.locator("[name=marker]").select_option("pattern")
    page.locator("[name=pattern]").fill(r"boxed\{(\d+)")

    # The renames are committed before the empty audit name is rejected, and must not be applied twice.
    page.get_by_label("Name", exact=True).fill("")
    ui.click_button(page, "Run the audit")
    expect(page.locator("#form-error")).to_contain_text("A name must have")
    ui.start_audit(page, "Edited", ["regex"])

    ui.wait_for_scoring(page, "regex")
    expect(ui.get_ranked_names(page, "after").first).to_have_text("wordy")
    expect(page.locator("#headline")).to_contain_text("of addition")
    assert "results.zip" not in server.list_upload_names()


def test_harness_metric_is_selectable(page, tmp_path):
    rows = [
        {
            "doc_id": index,
            "doc": {"question": row["question"]},
            "target": row["reference"],
            "resps": [[row["output"]]],
            "metrics": ["exact_match", "lenient"],
            "exact_match": 0,
            "lenient": 1,
        }
        for index, row in enumerate(build_answers(["one"]))
    ]
    ui.upload_files(page, write_jsonl(tmp_path / "samples_sums_2025-01-01T00-00-00.jsonl", rows))
    page.locator("[name=metric]").select_option("lenient")
    expect(page.locator("[name=metric] [selected]")).to_have_text("lenient")
    ui.start_audit(page, "Lenient", ["regex"])
    ui.wait_for_scoring(page, "regex")
    expect(page.locator("#ranking .rc-before .rc-score b")).to_have_text("100.0")


def test_malformed_file_reports_line_and_stores_nothing(server, page, answers_path):
    malformed_path = answers_path.with_name("malformed.jsonl")
    malformed_path.write_text(answers_path.read_text() + '{"model": \n' + answers_path.read_text())
    ui.upload_files(page, malformed_path)
    expect(page.locator("#read-status [role=alert]")).to_contain_text("malformed.jsonl, line 121")
    ui.click_button(page, "Start over")
    expect(page.locator("#read-status")).to_be_hidden()
    ui.open_tab(page, "My audits")
    expect(page.locator("#audits p").first).to_be_visible()
    expect(page.locator("#audits")).not_to_contain_text(malformed_path.name)
    assert "malformed.jsonl" not in server.list_upload_names()


def test_local_path_is_read_and_not_deleted(page, answers_path):
    ui.open_tab(page, "New audit")
    page.get_by_role("button", name="References in a second file").click()
    page.get_by_label("A file or directory on this machine").fill(str(answers_path))
    ui.click_button(page, "Read from there")
    expect(page.locator("#preview .section-title")).to_have_text("3 models, 1 task, 120 answers")
    ui.click_button(page, "Start over")
    expect(page.locator("#preview")).to_be_hidden()
    assert answers_path.exists()


def test_unrelated_label_column_can_be_ignored(page, tmp_path):
    ui.upload_files(
        page, write_jsonl(tmp_path / "sums.jsonl", (row | {"label": "easy"} for row in build_answers()))
    )
    expect(page.locator("#read-status")).to_contain_text("choose “No column” for label.")
    page.locator("#read-status select[name=label_column]").select_option(label="No column")
    ui.click_button(page, "Read the files this way")
    expect(page.locator("#preview .section-title")).to_contain_text("120 answers")


def test_uploads_with_same_filename_require_model_names(page, tmp_path):
    paths = []
    for model in MODELS:
        (tmp_path / model).mkdir()
        rows = drop_fields({"model"}, (row for row in build_answers() if row["model"] == model))
        paths.append(write_jsonl(tmp_path / model / "outputs.jsonl", rows))
    ui.upload_files(page, *paths)
    expect(page.locator("#preview .sample-answer q")).to_have_text(
        ["Final answer: 116", "Final answer: 117", r"So it is \boxed{116}."]
    )
    expect(page.locator("#preview")).not_to_contain_text(re.compile("[0-9a-f]{16}"))
    page.get_by_label("Name of the model unnamed upload 1").fill(MODELS[0])
    ui.click_button(page, "Run the audit")
    expect(page.locator("#form-error")).to_contain_text(
        "Enter a name for: unnamed upload 2, unnamed upload 3."
    )
    for number, model in enumerate(MODELS[1:], 2):
        page.get_by_label(f"Name of the model unnamed upload {number}").fill(model)
    ui.start_audit(page, "Named", ["regex"])
    expect(ui.get_ranked_names(page, "after")).to_have_text(["tidy", "steady", "chatty"])


def test_kind_and_tolerance_are_set_in_form(page, answers_path):
    ui.upload_files(page, answers_path)
    page.get_by_text("How the files are read").click()
    page.locator("[name=kind]").select_option("quantity")
    expect(page.locator("#preview")).to_contain_text("(quantity)")
    tolerance = page.locator("[name=default_tolerance]")
    tolerance.fill("5.0 %")
    tolerance.blur()
    expect(tolerance).to_have_value("5%")
    expect(page.locator("#preview")).to_contain_text("(quantity)")
    tolerance.fill("near")
    tolerance.blur()
    expect(page.get_by_text("such as 0.01 or 5%")).to_be_visible()
