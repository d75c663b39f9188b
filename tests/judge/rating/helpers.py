"""Tiny random causal models, a stub chat server, and texts to rate."""

import json
import math
import random
import string
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHAT_TEMPLATE = (
    "{% for turn in messages %}<turn>{{ turn.role }}\n{{ turn.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)
MODEL_CONFIG = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "initializer_range": 0.2,
    "pad_token_id": 0,
    "bos_token_id": 0,
    "eos_token_id": 1,
}
WORDS = ["rain", "fell", "on", "the", "old", "bridge", "and", "a", "mayor", "spoke", "late"]


def save_tiny_model(directory, seed=0, model_type="llama", merges=(), **config_overrides):
    """The tokenizer has one token per character, plus one per pair in `merges`."""
    import torch
    from tokenizers import Tokenizer, decoders, models
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    tokens = ["<turn>", "<end>", *string.printable, *map("".join, merges)]
    backend = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, list(merges)))
    backend.decoder = decoders.Fuse()
    PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<turn>", eos_token="<end>", chat_template=CHAT_TEMPLATE
    ).save_pretrained(directory)
    torch.manual_seed(seed)
    config = AutoConfig.for_model(model_type, **MODEL_CONFIG | config_overrides, vocab_size=len(tokens))
    AutoModelForCausalLM.from_config(config).save_pretrained(directory)
    return str(directory)


def write_texts(path, document_count, system_count=3):
    rng = random.Random(0)
    rows = []
    for document_index in range(document_count):
        source = " ".join(rng.choices(WORDS, k=20))
        rows += [
            {
                "id": f"d{document_index}/s{system_index}",
                "doc_id": f"d{document_index}",
                "system": f"<b>s{system_index}</b>",
                "source": source,
                "summary": " ".join(rng.choices(WORDS, k=5)),
                "human": {"coherence": rng.randint(1, 5), "relevance": rng.randint(1, 5)},
            }
            for system_index in range(system_count)
        ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@contextmanager
def run_stub_server(
    distributions,
    supports_prefill=True,
    has_logprobs=True,
    credentials=None,
    top_k_until=10,
    direct_distributions=None,
    has_reasoning_parser=False,
):
    """Yield the URL of a loopback chat server. `distributions` maps a partial reply to token probabilities.

    `top_logprobs` is empty once the reply has `top_k_until` characters. `direct_distributions` applies if
    the request disables reasoning. `has_reasoning_parser` moves the reasoning to a separate field.
    """

    def build_response(body):
        prefill = "".join(message["content"] for message in body["messages"][1:])
        reply, tokens = prefill if supports_prefill else "", []
        is_direct = direct_distributions and body.get("chat_template_kwargs") == {"enable_thinking": False}
        active_distributions = direct_distributions if is_direct else distributions
        while len(tokens) < body["max_tokens"] and not reply.endswith("<end>"):
            sorted_tokens = sorted(
                active_distributions.get(reply, {"<end>": 1}).items(), key=lambda entry: -entry[1]
            )
            top_k = [
                {"token": token, "logprob": math.log(probability)} for token, probability in sorted_tokens
            ]
            tokens.append(top_k[0] | {"top_logprobs": top_k if len(reply) < top_k_until else []})
            reply += top_k[0]["token"]
        message = {"content": reply.removesuffix("<end>")}
        if has_reasoning_parser and reply.startswith("<think>"):
            reasoning, _, content = message["content"].partition("</think>")
            message = {"reasoning_content": reasoning, "content": content}
        choice = {"message": message, "logprobs": {"content": tokens} if has_logprobs else None}
        new_turn_length = 5 if prefill and not supports_prefill else 0
        return {"choices": [choice], "usage": {"prompt_tokens": 50 + len(prefill) + new_turn_length}}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            header = credentials and f"Basic {b64encode(credentials.encode()).decode()}"
            self.send_response(401 if header and self.headers["Authorization"] != header else 200)
            self.end_headers()
            self.wfile.write(json.dumps(build_response(body)).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
