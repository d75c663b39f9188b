"""The fine-tune step. It reads only the config and the mixed rows, so it can run on another machine."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import Trainer, TrainingArguments, set_seed
from transformers.trainer_pt_utils import DistributedLengthGroupedSampler

from judge.encoder.layouts import ModelInput, Tier
from judge.encoder.tokens import InputTokenizer
from leaderboard.output_files import replace_outputs
from training.artifacts import (
    TRAINING_RECORD_FILENAME,
    RunDirectory,
    Split,
    TrainingRow,
    get_checkpoint_predicates,
    read_training_rows,
)
from training.config import FineTuneConfig, TrainingConfig
from training.model import (
    BaseEncoder,
    average_weights,
    compute_log_loss,
    fit_temperature,
    get_trainable_weights,
)

TOKENIZE_BATCH_SIZE = 20_000

type Example = dict[str, Any]


def fine_tune_model(config: TrainingConfig, run: RunDirectory) -> dict[str, Any] | None:
    """Write the checkpoint and return its training record. Processes other than rank 0 return None."""
    train_rows = read_training_rows(run.get_rows_path(Split.TRAIN))
    validation_rows = read_training_rows(run.get_rows_path(Split.VALIDATION))
    base = BaseEncoder(config.fine_tune, config.layout)
    tokenizer = base.create_input_tokenizer()
    datasets = _tokenize_rows(train_rows, tokenizer), _tokenize_rows(validation_rows, tokenizer)
    parameters = describe_parameters(config, base.max_length, run.compute_rows_digest())
    resume_key = compute_resume_key(parameters, base.checkpoint.fingerprint)
    state_dicts = []
    for run_index in range(config.fine_tune.runs):
        state_directory = run.progress_directory / f"fine-tune-{resume_key}-{run_index}"
        trainer = _run_trainer(config, base, *datasets, state_directory, run_index)
        state_dicts.append(get_trainable_weights(trainer.model))
    if len(state_dicts) > 1:
        trainer.model.load_state_dict(average_weights(state_dicts), strict=False)
    logits = _compute_margin(trainer.predict(trainer.eval_dataset).predictions).astype(float)
    if not trainer.is_world_process_zero():
        return None
    record = {
        **base.describe_model(trainer.model),
        **parameters,
        "runs": len(state_dicts),
        "train_rows": len(train_rows),
        "steps": trainer.state.global_step,
        "processes": trainer.args.world_size,
        "device": trainer.args.device.type,
        **_compute_validation_metrics(logits, validation_rows),
    }
    _save_checkpoint(base, trainer.model, record, run, config.tiers)
    return record


def describe_parameters(config: TrainingConfig, max_length: int, rows_digest: str) -> dict[str, Any]:
    """Return what determines one run's weights, given the base. Keys and order enter the resume key."""
    fine_tune = config.fine_tune
    settings = {
        "max_length": max_length,
        "lora_rank": fine_tune.lora_rank,
        "lora_targets": fine_tune.lora_targets,
        "epochs": fine_tune.epochs,
        "batch_size": fine_tune.batch_size,
        "learning_rate": fine_tune.learning_rate,
        "warmup_share": fine_tune.warmup_share,
        "weight_decay": fine_tune.weight_decay,
        "dropout": fine_tune.dropout,
        "bf16": fine_tune.bf16,
        "save_steps": fine_tune.save_steps,
    }
    return {"seed": config.seed, "layout": config.layout, "settings": settings, "rows_digest": rows_digest}


def compute_resume_key(parameters: dict[str, Any], base_fingerprint: str) -> str:
    """Training resumes only from a Trainer checkpoint that was saved under the same key."""
    return hashlib.sha256(json.dumps([parameters, base_fingerprint]).encode()).hexdigest()[:12]


def _run_trainer(
    config: TrainingConfig,
    base: BaseEncoder,
    train_dataset: list[Example],
    eval_dataset: list[Example],
    state_directory: Path,
    run_index: int,
) -> Trainer:
    # Weight averaging requires a shared initialization, so `run_index` seeds only the Trainer.
    set_seed(config.seed)
    model = base.load_trainable_model()
    trainer = LengthGroupedTrainer(
        model=model,
        args=_build_training_arguments(config.fine_tune, config.seed + run_index, state_directory),
        data_collator=PaddingCollator(base.tokenizer.pad_token_id, _uses_token_types(base, model)),
        train_dataset=train_dataset,
        eval_dataset=eval_dataset,
        compute_loss_func=_compute_loss,
        compute_metrics=lambda result: {
            "accuracy": _compute_accuracy(_compute_margin(result.predictions), result.label_ids)
        },
    )
    trainer.train(resume_from_checkpoint=_find_last_complete_checkpoint(state_directory))
    return trainer


class LengthGroupedTrainer(Trainer):
    """Replaces Trainer's length grouping, which changes order on resume and also shuffles predictions."""

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        lengths = [len(example["input_ids"]) for example in self.train_dataset]
        # num_replicas is 1 because Accelerate shards the batches across processes.
        return DistributedLengthGroupedSampler(
            self.args.train_batch_size, num_replicas=1, rank=0, seed=self.args.seed, lengths=lengths
        )


@dataclass(frozen=True)
class PaddingCollator:
    pad_token_id: int
    include_token_types: bool

    def __call__(self, examples: Sequence[Example]) -> dict[str, torch.Tensor]:
        lengths = np.array([len(example["input_ids"]) for example in examples])
        mask = np.arange(lengths.max()) < lengths[:, None]

        def pad_field(name: str, fill_value: int) -> np.ndarray:
            values = np.full(mask.shape, fill_value, dtype=np.int64)
            values[mask] = np.concatenate([example[name] for example in examples])
            return values

        batch = {
            "input_ids": pad_field("input_ids", self.pad_token_id),
            "attention_mask": mask.astype(np.int64),
            "labels": np.array([example["label"] for example in examples], dtype=np.float32),
        }
        if self.include_token_types:
            batch["token_type_ids"] = pad_field("token_type_ids", 0)
        return {name: torch.from_numpy(values) for name, values in batch.items()}


def _uses_token_types(base: BaseEncoder, model: Any) -> bool:
    type_count = getattr(model.config, "type_vocab_size", 0)
    return "token_type_ids" in base.tokenizer.model_input_names and type_count > 1


def _tokenize_rows(rows: Sequence[TrainingRow], tokenizer: InputTokenizer) -> list[Example]:
    examples = []
    for batch in batched(rows, TOKENIZE_BATCH_SIZE):
        encodings = tokenizer.tokenize_batch([ModelInput(row.texts) for row in batch])
        examples += [
            {
                "input_ids": np.array(encoding.input_ids, dtype=np.int32),
                "token_type_ids": np.array(encoding.token_type_ids, dtype=np.int8),
                "label": row.label,
            }
            for row, encoding in zip(batch, encodings, strict=True)
        ]
    return examples


def _build_training_arguments(config: FineTuneConfig, seed: int, state_directory: Path) -> TrainingArguments:
    has_cuda = torch.cuda.is_available()
    return TrainingArguments(
        output_dir=str(state_directory),
        seed=seed,
        num_train_epochs=config.epochs,
        learning_rate=config.learning_rate,
        warmup_steps=config.warmup_share,
        weight_decay=config.weight_decay,
        per_device_train_batch_size=config.batch_size,
        per_device_eval_batch_size=config.batch_size,
        use_cpu=not torch.accelerator.is_available(),
        bf16=has_cuda and torch.cuda.is_bf16_supported() if config.bf16 is None else config.bf16,
        dataloader_pin_memory=has_cuda,
        eval_strategy="steps",
        eval_steps=config.save_steps,
        save_steps=config.save_steps,
        save_total_limit=2,
        logging_steps=config.save_steps,
        # The filter synchronizes with the GPU on every step.
        logging_nan_inf_filter=False,
        label_names=["labels"],
        remove_unused_columns=False,
        # The loss is already a mean over the batch.
        average_tokens_across_devices=False,
        ddp_find_unused_parameters=False,
    )


def _find_last_complete_checkpoint(state_directory: Path) -> str | None:
    # Trainer writes this file last, so it is missing or empty in an interrupted checkpoint.
    state_paths = state_directory.glob("checkpoint-*/trainer_state.json")
    steps = [int(path.parent.name.removeprefix("checkpoint-")) for path in state_paths if path.stat().st_size]
    return str(state_directory / f"checkpoint-{max(steps)}") if steps else None


def _compute_margin(logits: Any) -> Any:
    return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]


def _compute_loss(outputs: Any, labels: torch.Tensor, num_items_in_batch: Any = None) -> torch.Tensor:
    margins = _compute_margin(outputs.logits.float())
    return torch.nn.functional.binary_cross_entropy_with_logits(margins, labels)


def _compute_accuracy(logits: np.ndarray, labels: np.ndarray) -> float:
    return round(float(np.mean((logits >= 0) == labels)), 4)


def _compute_validation_metrics(logits: np.ndarray, rows: Sequence[TrainingRow]) -> dict[str, Any]:
    labels, tasks = np.array([row.label for row in rows]), np.array([row.task for row in rows])
    temperature = fit_temperature(logits, labels)
    return {
        "temperature": temperature,
        "validation_rows": len(rows),
        "validation_accuracy": _compute_accuracy(logits, labels),
        "validation_log_loss": round(compute_log_loss(logits / temperature, labels), 4),
        "validation_accuracy_by_task": {
            str(task): _compute_accuracy(logits[tasks == task], labels[tasks == task])
            for task in np.unique(tasks)
        },
    }


def _save_checkpoint(
    base: BaseEncoder, model: Any, record: dict[str, Any], run: RunDirectory, tiers: Iterable[Tier]
) -> None:
    """Replace all files of the previous checkpoint, once the new one is completely written."""
    predicates = get_checkpoint_predicates(run.checkpoint_directory)
    with replace_outputs(run.checkpoint_directory, predicates) as staging_directory:
        base.save_model(model, staging_directory, record["temperature"], tiers)
        # PEFT writes an unfilled README template, which could be mistaken for the model card.
        (staging_directory / run.model_card_path.name).unlink(missing_ok=True)
        (staging_directory / TRAINING_RECORD_FILENAME).write_text(json.dumps(record, indent=2) + "\n")
