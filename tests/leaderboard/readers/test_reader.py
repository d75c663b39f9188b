"""Reads corrupted files, which must produce sanitized answers or a ReadError, and real harness logs."""

import gzip
from collections import defaultdict
from copy import deepcopy
from io import BytesIO
from statistics import fmean
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leaderboard.readers import ReadError, ReadOptions, build_native_record, read_answers

QUESTION = {"id": 1, "question": "q", "reference": 0, "choices": ["x", "y"]}
ROW = {"model": "m", **QUESTION, "output": "o", "label": True}
REFERENCES = {"key.jsonl": [{"id": name, "question": name, "reference": "42"} for name in ("q-0", "q-1")]}
CHAT_ROW = {
    "messages": [{"role": "user", "content": [{"type": "text", "text": "q"}]}],
    "answer": "r",
    "kind": "math",
}
SCALARS = st.sampled_from(
    [None, True, 0, -1, 7, 0.5, float("inf"), float("nan"), 10**30, "", "0", "[", "\0\ud83d", "²"]
)
VALUES = st.recursive(
    SCALARS,
    lambda children: (
        st.lists(children, max_size=2) | st.dictionaries(st.sampled_from(["text", "role", "0"]), children)
    ),
    max_leaves=3,
)


def assert_answers_or_read_error(read_files, files, **options):
    try:
        reader = read_files(files, **options)
    except ReadError as error:
        text = str(error)
        assert text
    else:
        records = [build_native_record(answer) for answer in reader.answers]
        assert records
        assert all(record["model"] and record["id"] and record["reference"] for record in records)
        values = [str(value) for record in records for value in record.values()]
        text = "".join([*reader.notes, *reader.metrics, *values])
    assert b"\0" not in text.encode()


def iter_container_keys(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from iter_container_keys(value[key])


SPLICES = st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 1, 8, 10**6]), st.binary(max_size=2))


def splice_bytes(data, fraction, removed_count, inserted_bytes):
    start = int(fraction * len(data))
    return data[:start] + inserted_bytes + data[start + removed_count :]


@pytest.fixture(scope="module")
def workbook_parts(encode_file):
    """The parts of an xlsx without its timestamp, so that every run corrupts the same bytes."""
    with ZipFile(BytesIO(encode_file("a.xlsx", [ROW]))) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name != "docProps/core.xml"}


@pytest.mark.parametrize(
    "name", ["a.jsonl", "a.json", "a.csv", "a.jsonl.gz", "a.xlsx", "a.parquet", "a.zip", "log.eval"]
)
@pytest.mark.slow
@given(splice=SPLICES)
def test_corrupt_bytes_are_handled(read_files, encode_file, build_log, workbook_parts, name, splice):
    content = {"a.zip": {"a.csv": [ROW]}, "a.xlsx": encode_file("a.zip", workbook_parts)}
    content |= build_log("inspect")
    data = splice_bytes(encode_file(name, content.get(name, [ROW, ROW])), *splice)
    assert_answers_or_read_error(read_files, {name: data})


@pytest.mark.slow
@given(part=st.sampled_from(["xl/worksheets/sheet1.xml", "xl/workbook.xml", "xl/styles.xml"]), splice=SPLICES)
def test_corrupt_workbook_parts_are_handled(read_files, encode_file, workbook_parts, part, splice):
    parts = workbook_parts | {part: splice_bytes(workbook_parts[part], *splice)}
    assert_answers_or_read_error(read_files, {"a.xlsx": encode_file("a.zip", parts)})


@pytest.mark.parametrize(
    "kind", ["lm-eval", "lighteval", "inspect", "helm", "evalscope", "opencompass", "batch", "table", "chat"]
)
@pytest.mark.slow
@given(index=st.integers(0, 10**4), value=VALUES, remove=st.booleans())
def test_corrupt_records_are_handled(read_files, build_log, kind, index, value, remove):
    tables = {"table": {"a.jsonl": [ROW, ROW.copy()], "b.json": [ROW]}, "chat": {"a.jsonl": [CHAT_ROW]}}
    files = deepcopy(tables[kind]) if kind in tables else build_log(kind)
    files = {name.replace(".parquet", ".jsonl"): content for name, content in files.items()}
    container_keys = [
        container_key for content in files.values() for container_key in iter_container_keys(content)
    ]
    container, key = container_keys[index % len(container_keys)]
    if remove:
        del container[key]
    else:
        container[key] = value
    assert_answers_or_read_error(read_files, files, references=REFERENCES if kind == "batch" else None)


PHI_MODEL = "microsoft/Phi-3-mini-4k-instruct"
CUSTOM_MODEL = "RylanSchaeffer/mem_Qwen3-93M_minerva_math_rep_0_sbst_1.0000_epch_1_ot_1"
ANATOMY_TASK = "mmlu:subject=anatomy,method=multiple_choice_joint"
HOTPOT_F1 = {
    "Qwen/Qwen2.5-0.5B": 0.0399,
    "Qwen/Qwen2.5-1.5B": 0.1493,
    "Qwen/Qwen2.5-3B": 0.1295,
    "Qwen/Qwen2.5-7B": 0.3245,
    "Qwen/Qwen2.5-14B": 0.3231,
    "Qwen/Qwen2.5-32B": 0.3674,
    "allenai/OLMo-2-0425-1B": 0.1466,
    "allenai/OLMo-2-1124-7B": 0.2565,
    "allenai/OLMo-2-1124-13B": 0.3126,
    "allenai/OLMo-2-0325-32B": 0.3238,
    "meta-llama/Llama-3.1-8B": 0.1606,
    "meta-llama/Llama-3.2-1B": 0.0888,
    "meta-llama/Llama-3.2-3B": 0.1520,
}
# Model, task, answers, questions, mean of `reported`.
EXPECTED_SUMMARIES = {
    "lm-eval/two-filters": [(PHI_MODEL, "gsm8k", 10, 10, 0.1)],
    "lm-eval/math": [(PHI_MODEL, "hendrycks_math_counting_and_prob", 60, 60, 0)],
    "lm-eval/two-models-one-folder": [
        ("gemma3:12b-u1", "gsm8k", 3, 3, 0.3333),
        ("gemma3:12b-it-q4_K_M", "gsm8k", 3, 3, 0.6667),
        ("/workspace/gemma3_12b_u2", "mmlu_pro_plus_health", 3, 3, 0.3333),
        ("/workspace/gemma3_12b_u2", "mmlu_pro_plus_psychology", 3, 3, 0.3333),
        ("/workspace/gemma-3-12b-it-base", "mmlu_pro_plus_health", 3, 3, 0.6667),
        ("/workspace/gemma-3-12b-it-base", "mmlu_pro_plus_psychology", 3, 3, 0.6667),
    ],
    "lm-eval/no-filter-key": [("Qwen/Qwen2.5-0.5B-Instruct", "mgsm_direct_de", 30, 30, 0)],
    "lm-eval/custom-task": [(CUSTOM_MODEL, "math_perturbed_full", 10, 10, 0)],
    "lm-eval/blank-target": [("results", "truthfulqa_gen", 20, 20, 0.5)],
    "lm-eval/legacy-2023": [("EleutherAI/pythia-2.8b", "trivia_qa_unfiltered.nocontext", 2, 2, 0)],
    "lighteval/columns-2025-06": [
        (model, "community|hotpotqa|0", 60, 60, f1) for model, f1 in HOTPOT_F1.items()
    ],
    "lighteval/structs-2026-08": [("eee-smoke/dummy-model", "squad_v2|0", 2, 2, 0)],
    "inspect/epochs": [
        ("openai/gpt-5", "popularity", 50, 10, 0.6),
        ("google/gemini-2.5-pro", "popularity", 50, 10, 0.7),
        ("anthropic/claude-sonnet-4-20250514", "popularity", 50, 10, 0.66),
    ],
    "inspect/unscored": [("openai/gpt-4o-mini", "popularity", 10, 10, None)],
    "inspect/zstd-repacked": [("openai/gpt-4o-mini", "popularity", 10, 10, 0.8)],
    "inspect/json": [
        ("ollama/qwen2.5:0.5b", "inspect_evals/arc_easy", 3, 3, 0.3333),
        ("anthropic/claude-sonnet-4-0", "inspect_evals/arc_easy", 5, 5, 1),
    ],
    "helm/five-models": [
        ("groq/llama3-70b-8192", ANATOMY_TASK, 20, 20, 0.7),
        ("together/Llama-3-8b-chat-hf", ANATOMY_TASK, 20, 20, 0.65),
        ("together/Llama-3-70b-chat-hf", ANATOMY_TASK, 20, 20, 0.6),
        ("huggingface/Meta-Llama-3-8B", ANATOMY_TASK, 20, 20, 0.6),
        ("groq/llama3-8b-8192", ANATOMY_TASK, 20, 20, 0.4),
    ],
    "helm/free-text": [("openai/gpt2", "narrative_qa", 5, 5, 0.1394)],
    "evalscope/layout-2026": [("qwen-plus", "gsm8k_main", 10, 10, 1), ("qwen3-max", "gsm8k_main", 10, 10, 1)],
    "evalscope/layout-2025-01": [
        ("Qwen2.5-0.5B-Instruct", "gsm8k_main", 10, 10, 0.4),
        ("Qwen2.5-7B-Instruct", "gsm8k_main", 10, 10, 0.8),
    ],
}


def summarize_answers(directory, **options):
    groups = defaultdict(list)
    for answer in read_answers([directory], ReadOptions(**options)):
        groups[answer.model, answer.task].append(answer)
    return {
        (*key, len(group), len({answer.id for answer in group}), compute_mean_score(group))
        for key, group in groups.items()
    }


def compute_mean_score(answers):
    return None if answers[0].reported is None else round(fmean(answer.reported for answer in answers), 4)


@pytest.mark.parametrize("directory", EXPECTED_SUMMARIES)
def test_real_logs_match_harness_scores(public_data, directory):
    assert summarize_answers(public_data / "harness-logs" / directory) == set(EXPECTED_SUMMARIES[directory])


def test_real_logs_apply_filter_and_metric_options(public_data):
    logs = public_data / "harness-logs"
    assert summarize_answers(logs / "lm-eval/two-filters", filter="flexible-extract").pop()[-1] == 0.8
    assert summarize_answers(logs / "helm/free-text", metric="exact_match").pop()[-1] == 0


@pytest.mark.parametrize(
    ("directory", "reason"),
    [
        ("lm-eval/loglikelihood", "log-likelihoods"),
        ("opencompass", "8 outputs of baichuan2-7b-chat-hf .task COREV2_6A_. but no references"),
        ("openai-batch", "20 outputs of gpt-4o-mini-2024-07-18 .* but no references"),
    ],
)
def test_real_logs_without_text_or_references_are_rejected(public_data, directory, reason):
    with pytest.raises(ReadError, match=reason):
        summarize_answers(public_data / "harness-logs" / directory)


def test_real_batch_joins_references(public_data):
    directory = public_data / "harness-logs/openai-batch"
    answers = list(read_answers([directory], ReadOptions(references=directory / "data/criminal_kmmlu.csv")))
    assert len(answers) == 20
    assert [answer.question.references[0][0] for answer in answers[:2]] == ["A", "D"]


@pytest.mark.slow
@pytest.mark.parametrize("directory", ["boards", "train", "dev"])
def test_native_files_yield_one_answer_per_line(public_data, directory):
    for path in (public_data / directory).glob("*.jsonl*"):
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
            assert sum(1 for _ in read_answers([path])) == sum(1 for _ in lines), path.name
