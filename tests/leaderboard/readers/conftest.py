import csv
import gzip
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from leaderboard.readers import ReadError, ReadOptions, read_answers
from leaderboard.readers.files import zipfile

DATE = "2025-03-01T10-00-00.123456"


def encode_file(name, content):
    """Return bytes and text unchanged, and serialize other `content` by the suffix of `name`."""
    if name.endswith(".gz"):
        return gzip.compress(encode_file(name[:-3], content), mtime=0)
    if isinstance(content, bytes | str):
        return content if isinstance(content, bytes) else content.encode()
    if name.endswith(".json"):
        return json.dumps(content, indent=1).encode()
    if name.endswith(".jsonl"):
        return "".join(json.dumps(row) + "\n" for row in content).encode()
    buffer = io.BytesIO()
    if name.endswith((".zip", ".eval")):
        method = zipfile.ZIP_ZSTANDARD if name.endswith(".eval") else zipfile.ZIP_DEFLATED
        with zipfile.ZipFile(buffer, "w") as archive:
            for member, value in content.items():
                archive.writestr(zipfile.ZipInfo(member), encode_file(member, value), method)
    elif name.endswith(".parquet"):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(content), buffer)
    elif name.endswith(".xlsx"):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for title, rows in (content if isinstance(content, dict) else {"Sheet": content}).items():
            sheet = workbook.create_sheet(title)
            for row in build_grid(rows):
                sheet.append(row)
        workbook.save(buffer)
    else:
        text = io.StringIO()
        csv.writer(text, delimiter="\t" if name.endswith(".tsv") else ",").writerows(build_grid(content))
        return text.getvalue().encode()
    return buffer.getvalue()


def build_grid(rows):
    if not isinstance(rows[0], dict):
        return rows
    cells = [[json.dumps(cell) if isinstance(cell, list) else cell for cell in row.values()] for row in rows]
    return [list(rows[0]), *cells]


@pytest.fixture(scope="session", name="encode_file")
def get_encode_file():
    return encode_file


@pytest.fixture(scope="session")
def write_files(tmp_path_factory):
    """Write the files into a new directory named `results`, and return it."""

    def write_files(files):
        directory = tmp_path_factory.mktemp("input") / "results"
        for name, content in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(encode_file(name, content))
        return directory

    return write_files


@pytest.fixture(scope="session")
def read_files(write_files):
    """Return the exhausted reader with `answers`. One file is passed by path, several as a directory."""

    def read_files(files, references=None, **options):
        directory = write_files(files)
        if references:
            options["references"] = next(write_files(references).iterdir())
        is_single_file = len(files) == 1 and "/" not in next(iter(files))
        reader = read_answers(directory.iterdir() if is_single_file else [directory], ReadOptions(**options))
        reader.answers = list(reader)
        return reader

    return read_files


@pytest.fixture(scope="session")
def read_error(read_files):
    def read_error(files, **options):
        with pytest.raises(ReadError) as exc_info:
            read_files(files, **options)
        return str(exc_info.value)

    return read_error


def build_lm_eval_files():
    def build_line(filter_name, score):
        return {
            "doc_id": 0,
            "doc": {"question": "What is 6 times 7?", "answer": "6 * 7 = 42\n#### 42"},
            "target": "6 * 7 = 42\n#### 42",
            "arguments": {"gen_args_0": {"arg_0": "Q: 1+1?\nA: 2\n\nQ: What is 6 times 7?\nA:", "arg_1": {}}},
            "resps": [["It is 42."]],
            "filtered_resps": ["[invalid]"],
            "filter": filter_name,
            "metrics": ["exact_match", "math_verify"],
            "exact_match": score,
            "math_verify": 1.0,
        }

    filters = [{"name": "strict"}, {"name": "flexible"}]
    return {
        f"samples_sums_{DATE}.jsonl": [build_line("strict", 0.0), build_line("flexible", 1.0)],
        f"results_{DATE}.json": {"model_name": "acme/small", "configs": {"sums": {"filter_list": filters}}},
    }


def build_lighteval_files():
    doc = {"id": "0", "query": "Be brief. What is 6 times 7?", "instruction": "Be brief. "}
    row = {
        "doc": doc | {"choices": [" 42"], "gold_index": [0]},
        "model_response": {"text": ["It is 42."], "logprobs": [-1.0], "input_tokens": [1, 2]},
        "metric": {"em": 0},
    }
    return {f"details/acme/small/{DATE}/details_sums_{DATE}.parquet": [row]}


def build_inspect_files():
    parts = [{"type": "reasoning", "reasoning": "Maybe 41."}, {"type": "text", "text": "attachment://a1"}]
    turns = [("system", "Be brief."), ("user", "What is 6 times 7?")]
    sample = {
        "id": 0,
        "epoch": 1,
        "input": [{"role": role, "content": text} for role, text in turns],
        "target": " 42",
        "output": {"choices": [{"message": {"role": "assistant", "content": parts}}]},
        "scores": {"match": {"value": "I"}},
        "attachments": {"a1": "It is 42."},
    }
    header = {"status": "success", "eval": {"model": "acme/small", "task": "sums", "task_id": "x1"}}
    return {"log.eval": {"header.json": header, "samples/0_epoch_1.json": sample, "summaries.json": [sample]}}


def build_helm_files():
    references = [
        {"output": {"text": "Six sevens are 6 * 7 = 42. The answer is 42."}, "tags": ["correct"]},
        {"output": {"text": "41"}, "tags": []},
    ]
    instance = {"id": "0", "input": {"text": "What is 6 times 7?"}, "references": references}
    adapter = {"method": "generation", "model": "acme/small"}
    state = {"instance": instance, "result": {"completions": [{"text": "It is 42."}]}}
    stats = {"num_train_trials": 1, "exact_match": 0}
    prediction = {"instance_id": "0", "predicted_text": "It is 42.", "stats": stats}
    return {
        "run/scenario_state.json": {"adapter_spec": adapter, "request_states": [state]},
        "run/run_spec.json": {"name": "sums:model=acme_small", "adapter_spec": adapter},
        "run/display_predictions.json": [prediction],
        "run/instances.json": [instance],
    }


def build_evalscope_files():
    prompt = "What is 1 plus 1?\n\nReasoning:\nOne more.\n\nANSWER: \\boxed{2}\n\nWhat is 6 times 7?"
    messages = [{"role": "user", "content": prompt}, {"role": "assistant", "content": "It is 42."}]
    score = {"score": {"value": {"acc": 0.0}, "prediction": "It is 42."}, "group_id": 0}
    review = {"index": 5, "target": "42", "messages": messages, "sample_score": score}
    prediction = {"index": 5, "model_output": {"choices": []}, "messages": messages}
    return {"reviews/acme/small/sums.jsonl": [review], "predictions/acme/small/sums.jsonl": [prediction]}


def build_opencompass_files():
    turns = [("HUMAN", "What is 1 plus 1?"), ("BOT", "2"), ("HUMAN", "What is 6 times 7?")]
    prompt = [{"role": role, "prompt": text} for role, text in turns]
    record = {"origin_prompt": prompt, "prediction": "It is 42.", "gold": "6 * 7 = 42\n#### 42"}
    return {
        "predictions/small/sums.json": {"0": record},
        "results/small/sums.json": {"accuracy": 0.0, "details": [{"pred": "", "correct": False}]},
    }


def build_batch_files():
    body = {"model": "acme/small", "choices": [{"message": {"content": "It is 42."}}]}
    successful_record = {
        "id": "r1",
        "custom_id": "q-0",
        "response": {"status_code": 200, "body": body},
        "error": None,
    }
    failed_record = {"id": "r2", "custom_id": "q-1", "response": None, "error": {"code": "expired"}}
    return {"batch.jsonl": [successful_record, failed_record]}


@pytest.fixture(scope="session")
def build_log():
    """Return a new copy of the files in which a harness would log the same answer."""
    builders = {
        "lm-eval": build_lm_eval_files,
        "lighteval": build_lighteval_files,
        "inspect": build_inspect_files,
        "helm": build_helm_files,
        "evalscope": build_evalscope_files,
        "opencompass": build_opencompass_files,
        "batch": build_batch_files,
    }
    return lambda harness: builders[harness]()
