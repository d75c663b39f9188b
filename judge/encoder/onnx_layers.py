"""Replacement layers for the export, so that tracing emits ONNX Runtime's fused and int8 operators."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

FUSED_ATTENTION = "recount_fused"
# Seven bits: without VNNI, x86 adds two products in 16 bits, which eight-bit weights would overflow.
MAX_QUANTIZED_WEIGHT = 63
MIN_FP16_VOCABULARY_SIZE = 100_000


def fuse_attention(model: Any) -> None:
    """Switch `model` to fused attention. Its logits for one unpadded sequence are unchanged."""
    if model.config.model_type == "deberta-v2":
        for layer in model.base_model.encoder.layer:
            layer.attention.self = _DisentangledAttention(layer.attention.self, model.base_model.encoder)
    else:
        AttentionInterface.register(FUSED_ATTENTION, _compute_attention)
        model.set_attn_implementation(FUSED_ATTENTION)
    if encoder := getattr(model.base_model, "encoder", None):
        # BERT's head uses only the first token, so the rest of the last layer can skip the others.
        encoder.layer[-1].attention.output.register_forward_pre_hook(
            lambda _, inputs: tuple(states[:, :1] for states in inputs)
        )


def quantize_layers(model: Any, is_per_token: bool) -> None:
    """Convert the linear modules of the transformer layers. The embeddings and the head remain fp32."""
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Linear) and ".layer" in name:
            model.set_submodule(name, _Int8Linear(module, is_per_token))


def compress_embeddings(model: Any) -> None:
    """Store a large vocabulary in fp16. It would otherwise be most of the graph's size."""
    embeddings = model.get_input_embeddings()
    if embeddings.num_embeddings >= MIN_FP16_VOCABULARY_SIZE:
        embeddings.half().register_forward_hook(lambda _, __, vectors: vectors.float())


class _DisentangledAttention(nn.Module):
    """DeBERTa-v3's attention, as fused attention with a bias. The relative positions are projected once."""

    def __init__(self, attention: Any, encoder: Any) -> None:
        super().__init__()
        self.query, self.key, self.value = attention.query_proj, attention.key_proj, attention.value_proj
        self.head_count, self.span = attention.num_attention_heads, attention.pos_ebd_size
        # The score is a sum of three terms: content to content, to position, and position to content.
        self.scale = (3 * attention.attention_head_size) ** -0.5
        positions = encoder.get_rel_embedding()[None, : 2 * self.span]
        for name, projection in ("position_keys", self.key), ("position_queries", self.query):
            heads = self._split_heads(projection(positions)).transpose(-1, -2) * self.scale
            self.register_buffer(name, heads.contiguous())

    def forward(self, states: Tensor, *_: Any, relative_pos: Tensor, **__: Any) -> tuple[Tensor, None]:
        query, key = self.query(states), self.key(states)
        bias = self._gather_scores(query, self.position_keys, relative_pos)
        bias = bias + self._gather_scores(key, self.position_queries, -relative_pos).transpose(-1, -2)
        return _FusedAttention.apply(query, key, self.value(states), self.head_count, self.scale, bias), None

    def _split_heads(self, states: Tensor) -> Tensor:
        return states.reshape(1, -1, self.head_count, int(states.shape[-1]) // self.head_count).transpose(
            1, 2
        )

    def _gather_scores(self, states: Tensor, positions: Tensor, offsets: Tensor) -> Tensor:
        indices = (offsets + self.span).clamp(0, 2 * self.span - 1)[None].expand(1, self.head_count, -1, -1)
        return (self._split_heads(states) @ positions).gather(-1, indices)


class _Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, is_per_token: bool) -> None:
        super().__init__()
        weight = linear.weight.T
        scale = weight.abs().amax(dim=0).clamp_min(1e-12) / MAX_QUANTIZED_WEIGHT
        self.register_buffer("weight", (weight / scale).round().to(torch.int8).contiguous())
        self.register_buffer("scale", scale)
        self.bias = linear.bias
        self.is_per_token = is_per_token

    def forward(self, states: Tensor) -> Tensor:
        if not self.is_per_token:
            return _Int8MatMul.apply(states, self.weight, self.scale, self.bias)
        token_scale = states.abs().amax(dim=-1, keepdim=True) + 1e-12
        product = _Int8MatMul.apply(states / token_scale, self.weight, self.scale, None) * token_scale
        return product if self.bias is None else product + self.bias


class _Int8MatMul(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, states: Tensor, weight: Tensor, scale: Tensor, bias: Tensor | None) -> Tensor:
        return nn.functional.linear(states, (weight * scale).T, bias)

    @staticmethod
    def symbolic(graph: Any, states: Any, weight: Any, scale: Any, bias: Any) -> Any:
        # The zero point precedes the bias.
        optional_inputs = () if bias is None else (_omit_input(graph), bias)
        product = graph.op("com.microsoft::DynamicQuantizeMatMul", states, weight, scale, *optional_inputs)
        return product.setType(states.type().with_sizes([None] * 3))


class _FusedAttention(torch.autograd.Function):
    @staticmethod
    def forward(
        _: Any, query: Tensor, key: Tensor, value: Tensor, head_count: int, scale: float, bias: Tensor | None
    ) -> Tensor:
        heads = (states.unflatten(-1, (head_count, -1)).transpose(1, 2) for states in (query, key, value))
        output = nn.functional.scaled_dot_product_attention(*heads, attn_mask=bias, scale=scale)
        return output.transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(
        graph: Any, query: Any, key: Any, value: Any, head_count: int, scale: float, bias: Any
    ) -> Any:
        # The projection bias and the padding mask precede the attention bias.
        optional_inputs = () if bias is None else (_omit_input(graph), _omit_input(graph), bias)
        operator = "com.microsoft::MultiHeadAttention"
        output = graph.op(
            operator, query, key, value, *optional_inputs, num_heads_i=head_count, scale_f=scale
        )
        return output.setType(query.type().with_sizes([None] * 3))


def _omit_input(graph: Any) -> Any:
    return graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())


def _compute_attention(
    _module: nn.Module, query: Tensor, key: Tensor, value: Tensor, _mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    head_count, head_size = int(query.shape[1]), int(query.shape[3])
    if (group_size := head_count // int(key.shape[1])) > 1:
        key, value = key.repeat_interleave(group_size, dim=1), value.repeat_interleave(group_size, dim=1)
    merged = (states.transpose(1, 2).reshape(1, -1, head_count * head_size) for states in (query, key, value))
    return _FusedAttention.apply(*merged, head_count, scaling, None), None
