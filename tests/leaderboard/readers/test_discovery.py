import tempfile
from itertools import islice

import pytest

from leaderboard.readers import Limits, ReadError, ReadOptions, read_answers


def build_rows(question, output="o", **fields):
    return [{"id": 0, "question": question, "reference": question.upper(), "output": output} | fields]


def list_model_tasks(reader):
    return sorted((answer.model, answer.task) for answer in reader.answers)


MODEL_TASKS = [("gpt", "geo"), ("gpt", "sums"), ("llama", "geo"), ("llama", "sums")]


@pytest.mark.parametrize(
    "layout", ["{model}/{task}.jsonl", "{task}/{model}.jsonl", "{model}/{task}/out.jsonl"]
)
@pytest.mark.parametrize("pairs", [MODEL_TASKS, MODEL_TASKS[:3]])
def test_shared_questions_identify_task_in_path(read_files, layout, pairs):
    files = {layout.format(model=model, task=task): build_rows(task) for model, task in pairs}
    assert list_model_tasks(read_files(files)) == list_model_tasks(read_files({"all.zip": files})) == pairs


def test_explicit_files_with_equal_names_use_directory_names(write_files):
    directory = write_files({"gpt/out.csv": build_rows("q"), "llama/out.csv": build_rows("q")})
    answers = read_answers([directory / "gpt/out.csv", directory / "llama/out.csv"])
    assert [(answer.model, answer.task) for answer in answers] == [("gpt", "default"), ("llama", "default")]


def test_tables_with_model_column_are_separate_tasks_unless_sharded(read_files):
    first, second = build_rows("geo", model="gpt"), build_rows("sums", model="gpt", id=1)
    assert list_model_tasks(read_files({"geo.csv": first, "sums.csv": second})) == MODEL_TASKS[:2]
    shards = read_files({"all-part1.csv": first, "all-part2.csv": second})
    assert list_model_tasks(shards) == [("gpt", "default")] * 2
    assert "pooled" in shards.notes[0]


def test_duplicate_table_in_another_format_is_skipped(read_files):
    files = {"gpt.csv": build_rows("q"), "gpt.jsonl": build_rows("q"), "llama.jsonl": build_rows("q")}
    reader = read_files(files)
    assert list_model_tasks(reader) == [("gpt", "default"), ("llama", "default")]
    assert reader.skipped == [("results/gpt.jsonl", "it contains the same answers as results/gpt.csv.")]


def test_equal_stems_with_different_outputs_are_not_merged(read_files):
    reader = read_files({"gpt.csv": build_rows("q"), "gpt.jsonl": build_rows("q", "another")})
    assert [answer.model for answer in reader.answers] == ["gpt.csv", "gpt.jsonl"]


def test_repeated_path_and_symlink_cycle_are_read_once(write_files):
    directory = write_files({"gpt.jsonl": build_rows("q")})
    (directory / "latest").symlink_to(directory)
    assert len(list(read_answers([directory, directory / "gpt.jsonl"]))) == 1


def test_unrelated_files_are_skipped(read_files):
    unrelated_files = {
        "README.md": "Hello",
        "config.json": "{// no\n}",
        "costs.csv": "model,cost\ngpt,3\n",
        "e.jsonl": "",
    }
    files = {
        "gpt.jsonl": build_rows("q"),
        ".git/x.json": "{",
        "__MACOSX/._gpt.jsonl": b"\0",
    } | unrelated_files
    reader = read_files(files)
    assert [skipped.name for skipped in reader.skipped] == [f"results/{name}" for name in unrelated_files]


@pytest.mark.parametrize("content", ['{"question": "q", "outp', [{"question": "q", "output": "o"}]])
def test_malformed_answer_file_fails_whole_directory(read_error, content):
    files = {"gpt.jsonl": build_rows("q"), "llama.jsonl": content}
    assert read_error(files).startswith("results/llama.jsonl, line 1")


def test_input_without_readable_files_is_rejected(read_error, tmp_path):
    assert "Recount reads only .jsonl" in read_error({"notes.txt": "Hello"})
    with pytest.raises(ReadError, match="no such file"):
        list(read_answers([tmp_path / "absent.jsonl"]))


@pytest.mark.parametrize("member", ["../../escaped.jsonl", "..\\..\\escaped.jsonl", "{tmp}/escaped.jsonl"])
def test_zip_path_traversal_is_rejected_without_writing_files(read_error, tmp_path, monkeypatch, member):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    files = {"a.zip": {"ok.jsonl": build_rows("q"), member.format(tmp=tmp_path): build_rows("q")}}
    assert "outside" in read_error(files)
    assert list(tmp_path.iterdir()) == []


LONG_ROWS = build_rows("q", "o" * 20_000)


@pytest.mark.parametrize(
    ("files", "limits", "reason"),
    [
        ({"a.jsonl": LONG_ROWS}, {"upload_bytes": 9000}, "input size exceeds the limit of 9,000 bytes"),
        ({"a.jsonl.gz": LONG_ROWS}, {"line_bytes": 9000}, "line 1: the line exceeds"),
        ({"a.csv.gz": LONG_ROWS}, {"line_bytes": 9000}, "line 2: the line exceeds"),
        ({"a.parquet": LONG_ROWS}, {"line_bytes": 9000}, "row 1: the row exceeds"),
        ({"a.jsonl.gz": LONG_ROWS}, {"unpacked_bytes": 9000}, "uncompressed size exceeds"),
        ({"a.zip": {"a.jsonl": LONG_ROWS}}, {"unpacked_bytes": 9000}, "uncompressed size exceeds"),
        (
            {name: {"a.jsonl": LONG_ROWS} for name in ("a.zip", "b.zip")},
            {"unpacked_bytes": 30_000},
            "all zips",
        ),
        ({"a.parquet": LONG_ROWS * 300}, {"unpacked_bytes": 900_000}, "uncompressed size exceeds"),
        ({"a.json.gz": LONG_ROWS}, {"document_bytes": 9000}, "the JSON document"),
        ({"a.xlsx": LONG_ROWS}, {"document_bytes": 9000}, "uncompressed size exceeds"),
        ({"a.csv": "a," * 20_000}, {}, "16,384 columns"),
        ({"a.jsonl.gz": "\n" * 200}, {"lines": 100}, "100 lines"),
        ({"a.jsonl.gz": (" " * 90_000 + "\n") * 9}, {"line_bytes": 100_000}, "whitespace exceeds"),
        ({"a.csv.gz": "a\n" + "a" * 300_000}, {"line_bytes": 100_000}, "line 2: the line exceeds"),
        ({"a.zip": {"a.txt": "", "b.txt": ""}}, {"files": 2}, "limit of 2 files"),
        ({"a.zip": {"b.zip": {"c.zip": {"d.zip": {}}}}}, {}, "nesting exceeds the limit of 3"),
        ({"a.zip": {"a/" * 2000 + "a.jsonl": ""}}, {}, "nesting exceeds the limit of 50"),
        ({"a.jsonl": '{"output": ' + "[" * 100_000}, {}, "nesting exceeds the limit"),
    ],
)
def test_input_exceeding_limit_is_rejected(read_error, files, limits, reason):
    assert reason in read_error(files, limits=Limits(**limits))


def test_line_limit_is_enforced_before_parsing(write_files):
    files = {"a.jsonl": build_rows("q") * 101}
    answers = iter(read_answers([write_files(files)], ReadOptions(limits=Limits(lines=100))))
    with pytest.raises(ReadError, match="100 lines"):
        list(islice(answers, 2))


def test_file_at_line_limit_is_read(read_files):
    assert len(read_files({"a.jsonl": build_rows("q") * 100}, limits=Limits(lines=100)).answers) == 100


def test_row_order_does_not_affect_task_names(read_files):
    geography_rows = build_rows("geo", model="gpt") + build_rows("geo", model="llama")
    arithmetic_rows = build_rows("sums", model="llama") + build_rows("sums", model="gpt")
    assert (
        list_model_tasks(read_files({"geo.csv": geography_rows, "sums.csv": arithmetic_rows})) == MODEL_TASKS
    )


def test_broken_symlink_to_table_is_rejected(write_files):
    directory = write_files({"gpt.jsonl": build_rows("q")})
    (directory / "latest").symlink_to(directory / "gone")
    assert len(list(read_answers([directory]))) == 1
    (directory / "llama.jsonl").symlink_to(directory / "gone")
    with pytest.raises(ReadError, match=r"llama\.jsonl: the symlink's target is missing"):
        list(read_answers([directory]))


ROWS = [{"id": 0, "question": "q", "reference": "r", "output": "o"}]


def test_zip_extraction_creates_no_named_file(write_files, tmp_path, monkeypatch):
    files = {"a.zip": {".env": "KEY=secret", "b.zip": {"gpt.parquet": ROWS, "llama.xlsx": ROWS}}}
    directory = write_files(files)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert [list(tmp_path.iterdir()) for _ in read_answers([directory])] == [[], []]


@pytest.mark.parametrize("model", ["helm|gsm8k:model=x", "a:b", "CON", "what?*", "x" * 300])
def test_zip_member_name_may_be_invalid_file_name(read_files, model):
    assert [answer.model for answer in read_files({"a.zip": {f"{model}.jsonl.gz": ROWS}}).answers] == [model]


def test_equal_member_names_in_two_zips_are_both_read(read_files):
    files = {"gpt.zip": {"out.jsonl": ROWS}, "llama.zip": {"out.jsonl": [ROWS[0] | {"output": "p"}]}}
    reader = read_files(files)
    assert [answer.output for answer in reader.answers] == ["o", "p"]


@pytest.mark.slow
def test_hub_dataset_with_loading_script_is_rejected(tmp_path):
    (tmp_path / f"{tmp_path.name}.py").write_text("import datasets\n")
    with pytest.raises(ReadError, match="loading script"):
        list(read_answers([], ReadOptions(dataset=str(tmp_path))))
