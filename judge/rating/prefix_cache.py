"""Computes next-token log-probabilities of many sequences, running each shared prefix once."""

import inspect
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache, PreTrainedModel
from transformers.cache_utils import get_layer_types_and_kwargs

from judge.errors import JudgeUnavailableError, OptionHint

# Large enough for efficient matrix multiplication, small enough that masked attention stays cheap.
MAX_TOKENS_PER_PASS = 384

type TokenIds = tuple[int, ...]
# Sequence -> candidate token id -> log-probability.
type NextTokenLogProbs = dict[TokenIds, dict[int, float]]
type LogitsIterator = Iterator[tuple[TokenIds, torch.Tensor]]


@dataclass(frozen=True)
class ForwardPass:
    nodes: range
    # The entries of the previous pass's key-value cache that this pass retains.
    cache_indices: list[int]
    # True at [i, j] if node i attends to entry j of the retained cache followed by `nodes`.
    attention_mask: np.ndarray


class PrefixTree:
    """A trie of token sequences. Nodes are numbered in preorder, so each subtree is a contiguous range."""

    def __init__(self, sequences: Iterable[TokenIds]) -> None:
        self.token_ids: list[int] = []
        self.depths: list[int] = []
        self.last_nodes: dict[TokenIds, int] = {}
        self._subtree_ends: list[int] = []
        path: list[int] = []
        previous_sequence: TokenIds = ()
        for sequence in sorted(set(sequences)):
            self._close_subtrees(path, get_common_prefix_length(previous_sequence, sequence))
            for token_id in sequence[len(path) :]:
                self.depths.append(len(path))
                path.append(len(self.token_ids))
                self.token_ids.append(token_id)
                self._subtree_ends.append(0)
            self.last_nodes[sequence] = path[-1]
            previous_sequence = sequence
        self._close_subtrees(path, 0)

    def _close_subtrees(self, path: list[int], depth: int) -> None:
        while len(path) > depth:
            self._subtree_ends[path.pop()] = len(self.token_ids)

    def iter_passes(self, max_nodes: int) -> Iterator[ForwardPass]:
        """A pass needs only its first node's ancestors in the cache, so completed subtrees are evicted."""
        subtree_ends = np.array(self._subtree_ends)
        node_count = len(subtree_ends)
        cached_nodes = np.empty(0, dtype=int)
        for nodes in np.array_split(np.arange(node_count), math.ceil(node_count / max_nodes)):
            cache_indices = np.flatnonzero(subtree_ends[cached_nodes] > nodes[0])
            cached_nodes = np.concatenate([cached_nodes[cache_indices], nodes])
            mask = (cached_nodes <= nodes[:, None]) & (nodes[:, None] < subtree_ends[cached_nodes])
            yield ForwardPass(range(nodes[0], nodes[-1] + 1), cache_indices.tolist(), mask)


def get_common_prefix_length(first: TokenIds, second: TokenIds) -> int:
    length = min(len(first), len(second))
    return next((index for index in range(length) if first[index] != second[index]), length)


def supports_prefix_sharing(model: PreTrainedModel, max_length: int) -> bool:
    """Return True if the attention mask and position ids fully determine each token's context.

    Recurrent layers and ALiBi depend on the token order within a pass, and LongRoPE on the pass's length.
    """
    rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
    is_longrope = rope.get("rope_type") == "longrope"
    return (
        model.is_backend_compatible()
        and {"cache", "position_ids"} <= inspect.signature(model.forward).parameters.keys()
        and _get_layer_types(model) <= {"full_attention", "sliding_attention"}
        and not (is_longrope and max_length > rope["original_max_position_embeddings"])
    )


@torch.inference_mode()
def compute_next_log_probs(
    model: PreTrainedModel, sequences: Sequence[TokenIds], candidate_ids: list[int]
) -> NextTokenLogProbs:
    is_shared = supports_prefix_sharing(model, max(map(len, sequences)))
    run_passes = _run_shared_passes if is_shared else _run_separate_passes
    with use_float32_logits(model, candidate_ids):
        return {
            sequence: select_log_probs(model, logits, candidate_ids)
            for sequence, logits in run_passes(model, sequences)
        }


def _run_separate_passes(model: PreTrainedModel, sequences: Sequence[TokenIds]) -> LogitsIterator:
    for sequence in sequences:
        output = model(input_ids=_to_tensor(model, [sequence]), use_cache=False, logits_to_keep=1)
        yield sequence, output.logits[0, -1]


def _run_shared_passes(model: PreTrainedModel, sequences: Sequence[TokenIds]) -> LogitsIterator:
    tree = PrefixTree(sequences)
    sequences_by_last_node = {node: sequence for sequence, node in tree.last_nodes.items()}
    cache = DynamicCache()
    for forward_pass in tree.iter_passes(MAX_TOKENS_PER_PASS):
        nodes, cache_indices = forward_pass.nodes, forward_pass.cache_indices
        for layer in cache.layers:
            layer.keys, layer.values = layer.keys[:, :, cache_indices], layer.values[:, :, cache_indices]
        last_nodes = [node for node in nodes if node in sequences_by_last_node]
        logits = model(
            input_ids=_to_tensor(model, [tree.token_ids[nodes.start : nodes.stop]]),
            position_ids=_to_tensor(model, [tree.depths[nodes.start : nodes.stop]]),
            attention_mask=_build_attention_mask(model, forward_pass),
            cache=cache,
            use_cache=True,
            logits_to_keep=_to_tensor(model, [node - nodes.start for node in last_nodes]),
        ).logits[0]
        yield from zip((sequences_by_last_node[node] for node in last_nodes), logits, strict=True)


def _get_layer_types(model: PreTrainedModel) -> set[str]:
    return set(get_layer_types_and_kwargs(model.config.get_text_config())[0])


def _build_attention_mask(
    model: PreTrainedModel, forward_pass: ForwardPass
) -> torch.Tensor | dict[str, torch.Tensor]:
    masks = {}
    for layer_type in _get_layer_types(model):
        is_attended = forward_pass.attention_mask
        if layer_type == "sliding_attention":
            # A node attends only to its ancestors, in order, so its window is a suffix of them.
            distances = np.cumsum(is_attended[:, ::-1], axis=1)[:, ::-1]
            is_attended = is_attended & (distances <= model.config.get_text_config().sliding_window)
        mask = torch.where(torch.from_numpy(is_attended), 0.0, torch.finfo(model.dtype).min)
        masks[layer_type] = mask[None, None].to(model.device, model.dtype)
    return masks if len(masks) > 1 else masks.popitem()[1]


@contextmanager
def use_float32_logits(model: PreTrainedModel, token_ids: list[int]) -> Iterator[None]:
    """Recompute the logits of `token_ids` in float32. bfloat16 rounds them to about 1/8, causing ties."""

    def recompute_logits(head: torch.nn.Linear, inputs: Any, logits: torch.Tensor) -> torch.Tensor:
        weight = head.weight[token_ids].float()
        bias = None if head.bias is None else head.bias[token_ids].float()
        logits = logits.float()
        logits[..., token_ids] = torch.nn.functional.linear(inputs[0].float(), weight, bias)
        return logits

    with model.get_output_embeddings().register_forward_hook(recompute_logits):
        yield


def select_log_probs(model: PreTrainedModel, logits: torch.Tensor, token_ids: list[int]) -> dict[int, float]:
    if logits.isnan().any():
        raise JudgeUnavailableError(
            f"Model {model.name_or_path} returned NaN logits with dtype {model.dtype}.",
            hints=[OptionHint("To avoid the overflow", "precision", "float32")],
        )
    return dict(zip(token_ids, logits.float().log_softmax(-1)[token_ids].tolist(), strict=True))


def _to_tensor(model: PreTrainedModel, values: Sequence[Any]) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.long, device=model.device)
