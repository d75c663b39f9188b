"""The files of a training run: their paths and formats, the result cache, and overwrite protection."""

import gzip
import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from judge.errors import RecountError
from judge.staging import create_staging_directory
from judge.types import Answer, JudgeInput, Question
from leaderboard.output_files import OutputPredicate, check_outputs
from leaderboard.readers import build_native_record
from training.config import TrainingConfig

TRAINING_RECORD_FILENAME = "training.json"
CACHE_FILENAME = "journal.db"
NATIVE_KEYS = ["model", "task", "id", "question", "reference", "output"]
# The files that transformers, PEFT and Recount save in a checkpoint.
CHECKPOINT_PATTERNS = (
    "README.md",
    "adapter_config.json",
    "adapter_model.safetensors",
    "added_tokens.json",
    "chat_template.jinja",
    "config.json",
    "merges.txt",
    "model*.safetensors*",
    "recount.json",
    "special_tokens_map.json",
    "tokenizer*",
    "vocab.*",
    TRAINING_RECORD_FILENAME,
)


class Split(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    HELD_OUT_MODELS = "held_out_models"
    HELD_OUT_TASKS = "held_out_tasks"


class TrainingRow(NamedTuple):
    texts: tuple[str] | tuple[str, str]
    label: bool
    task: str


class RunDirectory:
    """With `tier`, the mix and checkpoint directories are those of that encoder."""

    def __init__(self, path: Path, tier: str = "") -> None:
        self.path = path
        # The result cache and the Trainer's checkpoints, from which interrupted steps resume.
        self.progress_directory = path / "progress"
        self.outputs_path = path / "outputs.jsonl"
        self.labelled_path = path / "labelled.jsonl"
        self.mix_directory = path / "mix" / tier
        self.mix_summary_path = self.mix_directory / "summary.json"
        self.checkpoint_directory = path / "judge" / tier
        self.model_card_path = self.checkpoint_directory / "README.md"

    def get_rows_path(self, split: Split) -> Path:
        return self.mix_directory / f"{split}.rows.gz"

    def get_answers_path(self, split: Split) -> Path:
        return self.mix_directory / f"{split}.jsonl"

    def compute_rows_digest(self) -> str:
        rows_path = require_step_output("mix", self.get_rows_path(Split.TRAIN))
        return hashlib.sha256(rows_path.read_bytes()).hexdigest()[:16]


def require_step_output(step: str, path: Path) -> Path:
    if not path.exists():
        raise RecountError(f"{path} does not exist. Run the {step} step first.")
    return path


def write_atomically(path: Path, chunks: Iterable[bytes]) -> None:
    """Write `chunks` to `path`, so that a killed process leaves no partial file for the next step."""
    with create_staging_directory(path.parent) as staging_directory:
        with (staging_directory / path.name).open("wb") as file:
            file.writelines(chunks)
        (staging_directory / path.name).replace(path)


def write_answers(path: Path, answers: Iterable[Answer]) -> None:
    lines = (json.dumps(build_native_record(answer), ensure_ascii=False) for answer in answers)
    write_atomically(path, (f"{line}\n".encode(errors="replace") for line in lines))


def write_training_rows(path: Path, rows: Iterable[TrainingRow]) -> None:
    lines = "".join(f"{json.dumps(row)}\n" for row in rows)
    # With mtime=0, equal rows have an equal digest, which lets fine-tuning resume after a repeated mix.
    write_atomically(path, [gzip.compress(lines.encode(), compresslevel=6, mtime=0)])


def read_training_rows(path: Path) -> list[TrainingRow]:
    with gzip.open(require_step_output("mix", path), "rt", encoding="utf-8") as file:
        return [TrainingRow(tuple(texts), label, task) for texts, label, task in map(json.loads, file)]


def serialize_question(question: Question) -> str:
    """Return the text that is hashed into cache keys and answer ids. Changing it invalidates both."""
    kind = f"<Kind.{question.kind.value.upper()}: {question.kind.value!a}>" if question.kind else "None"
    return (
        f"Question(text={question.text!a}, references={question.references!a}, "
        f"choices={question.choices!a}, context={question.context!a}, kind={kind})"
    )


@dataclass(frozen=True)
class ResultCache:
    """Model results in SQLite, committed per batch, so that an interrupted step repeats no finished batch."""

    directory: Path
    # Everything besides the item that determines a result. It is part of each key.
    settings: tuple[str | int | None, ...]

    def compute_key(self, item: str | JudgeInput) -> bytes:
        """Return the key of `item`. The hashed text is a storage format: changing it discards the cache."""
        if isinstance(item, str):
            item_text = ascii(item)
        else:
            item_text = f"Attempt(question={serialize_question(item.question)}, output={item.output!a})"
        return hashlib.sha256(f"({self.settings!a}, {item_text})".encode()).digest()

    def get_or_compute[Item: (str, JudgeInput)](
        self,
        compute_batch: Callable[[list[Item]], Sequence[Any]],
        items: Sequence[Item],
        batch_size: int,
        description: str,
    ) -> list[Any]:
        """Return one JSON value per item, in order. Only uncached items are passed to `compute_batch`."""
        keys = [self.compute_key(item) for item in items]
        self.directory.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.directory / CACHE_FILENAME)) as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS done (key BLOB PRIMARY KEY, value TEXT)")
            query = "SELECT value FROM done WHERE key = ?"
            cached = {key: value for key in keys for (value,) in connection.execute(query, (key,))}
            pending = {key: item for key, item in zip(keys, items, strict=True) if key not in cached}
            total = len(cached) + len(pending)
            with tqdm(desc=description, total=total, initial=len(cached), disable=None) as progress_bar:
                for batch_keys in batched(pending, batch_size):
                    values = map(json.dumps, compute_batch([pending[key] for key in batch_keys]))
                    computed = dict(zip(batch_keys, values, strict=True))
                    with connection:
                        connection.executemany("INSERT OR REPLACE INTO done VALUES (?, ?)", computed.items())
                    cached |= computed
                    progress_bar.update(len(batch_keys))
        return [json.loads(cached[key]) for key in keys]


def check_run_outputs(config: TrainingConfig, run: RunDirectory, steps: Sequence[str]) -> None:
    """Raise RecountError if one of `steps` would overwrite an input or a file that it did not write."""
    mix_predicates: dict[str, OutputPredicate] = {run.mix_summary_path.name: _is_mix_summary}
    for split in Split:
        rows_path = run.get_rows_path(split)
        mix_predicates[rows_path.name] = lambda path: read_training_rows(path) is not None
        if split != Split.TRAIN:
            mix_predicates[run.get_answers_path(split).name] = partial(_is_step_output, rows_path)
    outputs_by_step: dict[str, tuple[Path, Mapping[str, OutputPredicate]]] = {
        "generate": (run.path, {run.outputs_path.name: partial(_is_answers_file, last_keys={"answer_kind"})}),
        "label": (run.path, {run.labelled_path.name: partial(_is_step_output, run.outputs_path)}),
        "mix": (run.mix_directory, mix_predicates),
        "fine-tune": (run.checkpoint_directory, get_checkpoint_predicates(run.checkpoint_directory)),
    }
    check_outputs(run.progress_directory, {CACHE_FILENAME: _is_result_cache})
    for step in steps:
        if step in outputs_by_step:
            check_outputs(*outputs_by_step[step], _list_inputs(config))
    for tier in config.tiers:
        check_run_outputs(config.select_tier(tier), RunDirectory(run.path, tier), steps)


def get_checkpoint_predicates(directory: Path) -> dict[str, OutputPredicate]:
    """The checkpoint files in `directory` are replaceable if it also contains a training record."""
    return {
        path.name: lambda _: "rows_digest" in json.loads((directory / TRAINING_RECORD_FILENAME).read_bytes())
        for pattern in CHECKPOINT_PATTERNS
        for path in directory.glob(pattern)
    }


def _list_inputs(config: TrainingConfig) -> Iterator[Path]:
    yield from (*config.mix.labelled, *config.mix.exclude, *config.evaluate.files)
    yield Path(config.fine_tune.base_folder or config.fine_tune.base).expanduser()
    for task in config.generate.tasks if config.generate else ():
        yield from () if isinstance(task, str) else task.files


def _is_result_cache(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as connection:
        return set(connection.execute("SELECT tbl_name FROM sqlite_master")) <= {("done",)}
    return False


def _is_answers_file(path: Path, last_keys: set[str]) -> bool:
    """Return whether each line is a native record as `write_answers` serializes it."""
    with path.open(encoding="utf-8") as file:
        for line in file:
            keys = list(record := json.loads(line))
            is_native = keys[: len(NATIVE_KEYS)] == NATIVE_KEYS and keys[-1] in last_keys
            if not is_native or json.dumps(record, ensure_ascii=False) + "\n" != line:
                return False
    return True


def _is_step_output(preceding_path: Path, path: Path) -> bool:
    """`preceding_path` is a file that the run writes before `path`."""
    return preceding_path.exists() and _is_answers_file(path, last_keys={"label", "answer_kind", "output"})


def _is_mix_summary(path: Path) -> bool:
    return set(json.loads(path.read_bytes())) == {"rows", "dropped"}
