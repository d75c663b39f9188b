"""Greedy generation with a local Hugging Face causal or encoder-decoder model."""

import re
import threading
from collections.abc import Sequence

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from judge.encoder.checkpoints import find_commit
from judge.encoder.layouts import escape_special_tokens
from judge.errors import JudgeUnavailableError
from judge.llm.chat_model import INITIAL_REPLY_TOKENS


class LocalModel:
    def __init__(self, name: str, dtype: str = "auto", commit: str | None = None) -> None:
        # Stored results record the cached commit, so a newer commit on the Hub must not be loaded.
        options = {"revision": commit or find_commit(name) or "main", "trust_remote_code": False}
        try:
            config = AutoConfig.from_pretrained(name, **options)
            loader = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
            self.tokenizer = AutoTokenizer.from_pretrained(name, **options)
            model = loader.from_pretrained(name, dtype=dtype, **options)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise JudgeUnavailableError(f"The model {name} could not be loaded: {cause}") from error
        self.model = model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        self._is_causal = not config.is_encoder_decoder
        self.max_positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self._lock = threading.Lock()

    def generate_replies(self, prompts: Sequence[str], max_new_tokens: int) -> list[str | None]:
        """Run `prompts` as one batch. The reply is None for a prompt that exceeds the context length."""
        with self._lock:
            sequences = [self.encode_prompt(prompt) for prompt in prompts]
            fit_mask = [self._fits_context(token_ids, max_new_tokens) for token_ids in sequences]
            batch = [token_ids for token_ids, fits in zip(sequences, fit_mask, strict=True) if fits]
            reply_ids = self._generate_batch(batch, max_new_tokens) if batch else ()
            replies = (self.tokenizer.decode(token_ids, skip_special_tokens=True) for token_ids in reply_ids)
            return [next(replies) if fits else None for fits in fit_mask]

    def generate_full_reply(self, prompt: str, max_tokens: int) -> str | None:
        # A model that does not reason reaches the lower limit only if it loops.
        if not re.search("think|reasoning", str(self.tokenizer.chat_template)):
            max_tokens = min(max_tokens, INITIAL_REPLY_TOKENS)
        with self._lock:
            token_ids = self.encode_prompt(prompt)
            if not self._fits_context(token_ids, 1):
                return None
            if self._is_causal and self.max_positions:
                max_tokens = min(max_tokens, self.max_positions - len(token_ids))
            # A batch of one, because padding changes the logits and a verdict must not depend on its batch.
            [reply_ids] = self._generate_batch([token_ids], max_tokens)
            is_finished = len(reply_ids) < max_tokens or int(reply_ids[-1]) in self.tokenizer.all_special_ids
            return self.tokenizer.decode(reply_ids, skip_special_tokens=True) if is_finished else None

    def encode_prompt(self, prompt: str, reply_prefix: str = "") -> list[int]:
        """Return the token ids of `prompt` in the chat template, followed by the prefill `reply_prefix`."""
        tokenizer = self.tokenizer
        # An unescaped end-of-turn token would let the prompt's text impersonate the assistant.
        special_tokens = tuple(
            token.content for token in tokenizer.added_tokens_decoder.values() if token.special
        )
        prompt = escape_special_tokens(prompt, special_tokens)
        if not tokenizer.chat_template:
            return tokenizer(prompt + reply_prefix, verbose=False)["input_ids"]
        messages = [{"role": "user", "content": prompt}]
        options = {"enable_thinking": False} if reply_prefix else {}
        text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False, **options)
        return tokenizer(text + reply_prefix, add_special_tokens=False, verbose=False)["input_ids"]

    def _fits_context(self, token_ids: list[int], max_new_tokens: int) -> bool:
        required_length = len(token_ids) + (max_new_tokens if self._is_causal else 0)
        return self.max_positions is None or required_length <= self.max_positions

    def _generate_batch(self, batch: list[list[int]], max_new_tokens: int) -> torch.Tensor:
        padding_side = "left" if self._is_causal else "right"
        inputs = self.tokenizer.pad({"input_ids": batch}, padding_side=padding_side, return_tensors="pt")
        with torch.inference_mode():
            output_ids = self.model.generate(
                **inputs.to(self.model.device),
                max_new_tokens=max_new_tokens,
                do_sample=False,
                num_beams=1,
                pad_token_id=self.tokenizer.pad_token_id,
            )
        # An encoder-decoder's output begins with the decoder's start token.
        reply_start = inputs["input_ids"].shape[1] if self._is_causal else 1
        return output_ids[:, reply_start:]
