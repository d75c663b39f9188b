"""Computes an encoder-decoder model's next-token log-probabilities, encoding each prompt once."""

from collections.abc import Collection
from itertools import batched

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from judge.rating.prefix_cache import (
    MAX_TOKENS_PER_PASS,
    NextTokenLogProbs,
    TokenIds,
    select_log_probs,
    use_float32_logits,
)


@torch.inference_mode()
def compute_decoder_log_probs(
    model: PreTrainedModel, prompts: Collection[TokenIds], replies: set[TokenIds], candidate_ids: list[int]
) -> NextTokenLogProbs:
    """Return the distribution after every prefix of every reply, keyed by `prompt + prefix`."""
    # One decoder pass covers all prefixes of a reply.
    longest_replies = replies - {reply[:-1] for reply in replies if reply}
    sorted_prompts = sorted(set(prompts), key=lambda prompt: (len(prompt), prompt))
    batch_size = max(1, 2 * MAX_TOKENS_PER_PASS // len(sorted_prompts[-1]))
    start_id = model.generation_config.decoder_start_token_id
    start_id = model.generation_config.bos_token_id if start_id is None else start_id
    log_probs: NextTokenLogProbs = {}
    for batch in batched(sorted_prompts, batch_size):
        rows = [torch.tensor(prompt, device=model.device) for prompt in batch]
        mask = pad_sequence(list(map(torch.ones_like, rows)), batch_first=True)
        encoded = model.get_encoder()(input_ids=pad_sequence(rows, batch_first=True), attention_mask=mask)
        for reply in longest_replies:
            reply_ids = torch.tensor([(start_id, *reply)] * len(batch), device=model.device)
            with use_float32_logits(model, candidate_ids):
                logits = model(
                    encoder_outputs=encoded, attention_mask=mask, decoder_input_ids=reply_ids, use_cache=False
                ).logits
            for prompt, prompt_logits in zip(batch, logits, strict=True):
                for length, row in enumerate(prompt_logits):
                    log_probs[prompt + reply[:length]] = select_log_probs(model, row, candidate_ids)
    return log_probs
