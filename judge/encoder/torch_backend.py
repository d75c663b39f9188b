"""Model loading and fp32 inference with PyTorch: for GPUs, for non-ONNX architectures, and to verify int8.

This module is slow to import, so the ONNX backend does not depend on it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from judge.encoder.checkpoints import Checkpoint, ModelSource
from judge.encoder.layouts import Layout
from judge.encoder.tokens import InputTokenizer, TokenSequence
from judge.errors import JudgeUnavailableError

HEAD_NAMES = ("classifier", "out_proj", "score")
COMPLETE_MODEL_FILES = ("model.safetensors", "tokenizer.json", "tokenizer_config.json")
GPU_TOKENS_PER_BATCH = 16_384
PADDING_MULTIPLE = 32


@dataclass(frozen=True)
class Classifier:
    model: Any
    tokenizer_json: str
    max_length: int
    uses_token_types: bool

    def compute_margins(
        self, input_ids: torch.Tensor, token_type_ids: torch.Tensor, **inputs: Any
    ) -> torch.Tensor:
        """Return the log-odds of "correct" for each row, from a head with one or two logits."""
        if self.uses_token_types:
            inputs["token_type_ids"] = token_type_ids
        logits = self.model(input_ids=input_ids, **inputs).logits
        return logits[:, 1] - logits[:, 0] if self.model.config.num_labels == 2 else logits[:, 0]


class TorchBackend:
    """The batch shape depends only on a sequence's length, so other sequences cannot affect its margin."""

    def __init__(
        self, classifier: Classifier, layout: Layout, device: str = "cpu", tokens_per_batch: int = 0
    ) -> None:
        self.tokenizer = InputTokenizer(classifier.tokenizer_json, layout, classifier.max_length)
        self._classifier = classifier
        self._device = device
        self._pad_id = classifier.model.config.pad_token_id
        self._tokens_per_batch = 0 if self._pad_id is None else tokens_per_batch
        classifier.model.to(device)

    def __call__(self, sequences: Sequence[TokenSequence]) -> list[float]:
        indices_by_shape = defaultdict(list)
        for index, sequence in enumerate(sequences):
            indices_by_shape[self._get_batch_shape(len(sequence.input_ids))].append(index)
        margins: dict[int, float] = {}
        for shape, indices in indices_by_shape.items():
            # One row is left empty, because a batch without any padding would use a different kernel.
            for batch_indices in batched(indices, max(shape[0] - 1, 1)):
                batch = [sequences[index] for index in batch_indices]
                margins.update(zip(batch_indices, self._run_batch(batch, shape), strict=True))
        return [margins[index] for index in range(len(sequences))]

    def _get_batch_shape(self, length: int) -> tuple[int, int]:
        padded_length = min(
            math.ceil(length / PADDING_MULTIPLE) * PADDING_MULTIPLE, self._classifier.max_length
        )
        row_count = self._tokens_per_batch // padded_length
        return (row_count, padded_length) if row_count > 2 else (1, length)

    @torch.inference_mode()
    def _run_batch(self, batch: list[TokenSequence], shape: tuple[int, int]) -> list[float]:
        input_ids = torch.full(shape, self._pad_id or 0)
        type_ids, mask = torch.zeros_like(input_ids), torch.zeros_like(input_ids)
        mask[:, 0] = 1
        for row, sequence in enumerate(batch):
            length = len(sequence.input_ids)
            input_ids[row, :length] = torch.tensor(sequence.input_ids)
            type_ids[row, :length] = torch.tensor(sequence.token_type_ids)
            mask[row, :length] = 1
        input_ids, type_ids, mask = (tensor.to(self._device) for tensor in (input_ids, type_ids, mask))
        return self._classifier.compute_margins(input_ids, type_ids, attention_mask=mask)[
            : len(batch)
        ].tolist()


def load_classifier(checkpoint: Checkpoint, trust_remote_code: bool) -> Classifier:
    """Load `checkpoint` in fp32, and merge its adapter if it has one."""
    adapter = checkpoint.adapter
    tokenizer_source = adapter if adapter and adapter.has_file("tokenizer_config.json") else checkpoint.model
    try:
        tokenizer = _load_pretrained(AutoTokenizer, tokenizer_source, trust_remote_code)
        model = _load_model(checkpoint, len(tokenizer), trust_remote_code)
    except (OSError, RuntimeError, SafetensorError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise JudgeUnavailableError(
            f"The model {checkpoint.model.location} could not be loaded: {cause}"
        ) from error
    if model.config.num_labels > 2:
        raise JudgeUnavailableError(
            f"The checkpoint {checkpoint.name} has {model.config.num_labels} classes; a judge has one or two."
        )
    limits = checkpoint.spec.max_length, _get_max_positions(model) or tokenizer.model_max_length
    has_token_types = getattr(model.config, "type_vocab_size", 0) > 1
    return Classifier(
        model.eval().requires_grad_(False),
        tokenizer.backend_tokenizer.to_str(),
        max_length=min(filter(None, limits)),
        uses_token_types=has_token_types and "token_type_ids" in tokenizer.model_input_names,
    )


def _load_pretrained(loader: Any, source: ModelSource, trust_remote_code: bool, **options: Any) -> Any:
    # With a Hub name, transformers requests optional files, and offline it retries until they time out.
    is_complete = not trust_remote_code and all(map(source.has_file, COMPLETE_MODEL_FILES))
    location = source.directory if is_complete else source.location
    return loader.from_pretrained(
        location, revision=source.commit or "main", trust_remote_code=trust_remote_code, **options
    )


def _load_model(checkpoint: Checkpoint, vocabulary_size: int, trust_remote_code: bool) -> Any:
    adapter = checkpoint.adapter
    adapter_weights = _load_adapter_weights(adapter) if adapter else {}
    config = _load_pretrained(AutoConfig, checkpoint.model, trust_remote_code)
    # EuroBERT's remote code saves its pooling mode under a key that the transformers implementation ignores.
    if hasattr(config, "clf_pooling"):
        config.classifier_pooling = config.clf_pooling
    for name, weight in adapter_weights.items():
        if name.endswith(tuple(f".{head}.weight" for head in HEAD_NAMES)):
            config.num_labels = len(weight)
    model, loading_info = _load_pretrained(
        AutoModelForSequenceClassification,
        checkpoint.model,
        trust_remote_code,
        config=config,
        dtype=torch.float32,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    # transformers initializes missing weights randomly, which would produce random verdicts.
    untrained = {*loading_info["missing_keys"], *(name for name, *_ in loading_info["mismatched_keys"])}
    untrained -= {name.removeprefix("base_model.model.") for name in adapter_weights}
    if untrained:
        raise JudgeUnavailableError(
            f"The checkpoint {checkpoint.name} is not a trained classifier: "
            f"it has no weights for {min(untrained)}."
        )
    if adapter is None:
        return model
    if vocabulary_size > config.vocab_size:
        model.resize_token_embeddings(vocabulary_size)
    from peft import PeftModel

    return PeftModel.from_pretrained(model, adapter.location, revision=adapter.commit).merge_and_unload()


def _load_adapter_weights(adapter: ModelSource) -> dict[str, torch.Tensor]:
    from peft import load_peft_weights

    return load_peft_weights(adapter.location, device="cpu", revision=adapter.commit)


def _get_max_positions(model: Any) -> int | None:
    embeddings: Any = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if getattr(embeddings, "padding_idx", None) is not None:
        # RoBERTa's position ids start after its padding index.
        return embeddings.num_embeddings - embeddings.padding_idx - 1
    return getattr(model.config, "max_position_embeddings", None)
