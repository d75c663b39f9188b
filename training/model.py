"""Loading and saving the encoder, weight averaging and temperature calibration."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, PeftModel, TaskType, get_peft_model
from scipy.optimize import minimize_scalar
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from judge.encoder.checkpoints import BUILT_IN_CHECKPOINT, Checkpoint, find_checkpoint, find_source
from judge.encoder.layouts import InputSpec, Layout, Tier
from judge.encoder.tokens import InputTokenizer
from judge.errors import RecountError
from training.config import DEFAULT_MAX_LENGTH, FineTuneConfig

TEMPERATURE_BOUNDS = (0.25, 10.0)

type StateDict = dict[str, torch.Tensor]


class BaseEncoder:
    """The checkpoint that fine-tuning starts from, and its tokenizer."""

    def __init__(self, config: FineTuneConfig, layout: Layout) -> None:
        self._config, self._layout = config, Layout(layout)
        self.checkpoint = _find_base_checkpoint(config, self._layout)
        self.max_length = config.max_length or self.checkpoint.spec.max_length or DEFAULT_MAX_LENGTH
        self.tokenizer = self._load_pretrained(AutoTokenizer)
        added_token_count = self.tokenizer.add_tokens(list(self._layout.markers), special_tokens=True)
        if added_token_count and config.lora_rank:
            raise RecountError(
                f"The {layout} layout adds tokens to {config.base}, and an adapter cannot store their "
                "embeddings. Set fine_tune.lora_rank to 0."
            )

    @property
    def name(self) -> str:
        """The encoder's name. If the checkpoint is an adapter, the name of its base model."""
        return self._config.base if self._config.base_folder else self.checkpoint.model.location

    def create_input_tokenizer(self) -> InputTokenizer:
        return InputTokenizer(self.tokenizer.backend_tokenizer.to_str(), self._layout, self.max_length)

    def load_trainable_model(self) -> Any:
        model, missing_modules = self._load_classifier()
        rank = self._config.lora_rank
        if adapter := self.checkpoint.adapter:
            model = PeftModel.from_pretrained(
                model, adapter.location, revision=adapter.commit, is_trainable=True
            )
            return model if rank else model.merge_and_unload().requires_grad_()
        if not rank:
            return model
        lora_config = LoraConfig(
            task_type=TaskType.SEQ_CLS,
            r=rank,
            lora_alpha=2 * rank,
            target_modules=list(self._config.lora_targets) or "all-linear",
            # Modules that the base checkpoint lacks would be reinitialized randomly on each load.
            modules_to_save=missing_modules,
            revision=self.checkpoint.model.commit,
        )
        try:
            return get_peft_model(model, lora_config)
        except ValueError as error:
            raise RecountError(f"fine_tune.lora_targets is invalid for {self.name}: {error}") from error

    def describe_model(self, model: Any) -> dict[str, Any]:
        return {
            "base": self.name,
            "continued_from": self.checkpoint.adapter and self.checkpoint.name,
            "lora_rank": model.active_peft_config.r if isinstance(model, PeftModel) else 0,
        }

    def save_model(self, model: Any, directory: Path, temperature: float, tiers: Iterable[Tier]) -> None:
        if isinstance(model, PeftModel):
            model.active_peft_config.base_model_name_or_path = self.name
            model.half().save_pretrained(directory, save_embedding_layers=False)
        else:
            model.save_pretrained(directory)
            self.tokenizer.save_pretrained(directory)
        InputSpec(self._layout, self.max_length, temperature, tuple(tiers)).write(directory)

    def _load_pretrained(self, auto_class: Any, **options: Any) -> Any:
        source = self.checkpoint.model
        try:
            return auto_class.from_pretrained(
                source.location, revision=source.commit, trust_remote_code=False, **options
            )
        except (OSError, ValueError) as error:
            first_line = str(error).partition("\n")[0]
            raise RecountError(f"Cannot load the base model {self.name}: {first_line}") from error

    def _load_classifier(self) -> tuple[Any, list[str]]:
        """Return the model, and the names of its modules that have no weights in the checkpoint."""
        model_config = self._load_pretrained(AutoConfig)
        entailment_index = {label.lower(): index for index, label in model_config.id2label.items()}.get(
            "entailment"
        )
        if entailment_index is None:
            model_config.num_labels = min(model_config.num_labels, 2)
        if (dropout := self._config.dropout) is not None:
            model_config.update({name: dropout for name in model_config.to_dict() if "dropout" in name})
        if self.max_length > (limit := self.tokenizer.model_max_length):
            raise RecountError(
                f"fine_tune.max_length is {self.max_length}, but {self.name} accepts at most {limit} tokens."
            )
        model, loading_info = self._load_pretrained(
            AutoModelForSequenceClassification,
            config=model_config,
            dtype=torch.float32,
            # On a CPU, the backward pass of fused attention is slower than that of eager attention.
            attn_implementation=None if torch.accelerator.is_available() else "eager",
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
        if entailment_index is not None:
            _reduce_entailment_head(model, entailment_index)
        if len(self.tokenizer) > model.get_input_embeddings().num_embeddings:
            model.resize_token_embeddings(len(self.tokenizer))
        return model, sorted({key.rpartition(".")[0] for key in loading_info["missing_keys"]})


def _reduce_entailment_head(model: Any, entailment_index: int) -> None:
    """Replace the logits of an inference model with one: that of entailment, minus the mean of the others."""
    head = getattr(model.classifier, "out_proj", model.classifier)
    coefficients = torch.full((1, head.out_features), -1 / (head.out_features - 1))
    coefficients[0, entailment_index] = 1
    head.weight.data, head.bias.data = coefficients @ head.weight.data, coefficients @ head.bias.data
    head.out_features = model.num_labels = model.config.num_labels = 1


def _find_base_checkpoint(config: FineTuneConfig, layout: Layout) -> Checkpoint:
    if config.base != BUILT_IN_CHECKPOINT:
        source = find_source(str(config.base_folder or config.base), "base model")
        if source.has_file("config.json"):
            return Checkpoint(config.base, InputSpec(layout), source, adapter=None)
    if config.base_folder:
        raise RecountError("fine_tune.base_folder must be a copy of a full encoder, not of an adapter.")
    adapter = find_checkpoint(config.base)
    if adapter.spec.layout != layout:
        raise RecountError(
            f'{config.base} does not use the {layout} layout. Set layout = "{adapter.spec.layout}".'
        )
    return adapter


def get_trainable_weights(model: Any) -> StateDict:
    return {name: tensor.detach().cpu() for name, tensor in model.named_parameters() if tensor.requires_grad}


def average_weights(state_dicts: Sequence[StateDict]) -> StateDict:
    """Average runs that share an initialization. The mean tends to be more accurate than any one run.

    A LoRA update is the product B @ A, so the products are averaged and then factorized again.
    """
    mean = {name: torch.stack([weights[name] for weights in state_dicts]).mean(0) for name in state_dicts[0]}
    for a_name in [name for name in mean if ".lora_A." in name]:
        b_name = a_name.replace(".lora_A.", ".lora_B.")
        update = torch.stack([weights[b_name] @ weights[a_name] for weights in state_dicts]).mean(0)
        mean[b_name], mean[a_name] = _factorize_update(update, rank=len(mean[a_name]))
    return mean


def _factorize_update(update: torch.Tensor, rank: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the factors of the truncated SVD, zero-padded if `rank` exceeds a dimension of `update`."""
    left_vectors, singular_values, right_vectors = torch.linalg.svd(update, full_matrices=False)
    scales = torch.eye(len(singular_values), rank) * singular_values.sqrt()[:, None]
    return left_vectors @ scales, scales.T @ right_vectors


def compute_log_loss(logits: np.ndarray, targets: np.ndarray) -> float:
    return float((np.logaddexp(0, logits) - targets * logits).mean())


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """Return the divisor of `logits` that minimizes the log loss. It changes no verdict at threshold 0.5."""
    # Platt's smoothed targets prevent overconfidence on a small validation set that has no errors.
    targets = np.where(labels, 1 - 1 / (labels.sum() + 2), 1 / ((~labels).sum() + 2))
    result = minimize_scalar(
        lambda temperature: compute_log_loss(logits / temperature, targets), bounds=TEMPERATURE_BOUNDS
    )
    return round(float(result.x), 4)
