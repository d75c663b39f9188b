"""A small chat model, in PyTorch and behind a real llama.cpp server on loopback."""

import json
import os
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass

import httpx
import pytest

SMALL_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT_LENGTH = 1024
MAX_STARTUP_POLL_COUNT = 1200


@dataclass(frozen=True)
class LlmServer:
    url: str
    model: str


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def write_gguf(local_model, path):
    import gguf

    config, tokenizer = local_model.model.config, local_model.tokenizer
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    token_ids, added_ids = list(range(config.vocab_size)), tokenizer.added_tokens_decoder.keys()
    writer.add_token_list(tokenizer.convert_ids_to_tokens(token_ids))
    control_type, normal_type = gguf.TokenType.CONTROL, gguf.TokenType.NORMAL
    writer.add_token_types([control_type if token_id in added_ids else normal_type for token_id in token_ids])
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in local_model.model.named_parameters():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp's RoPE pairs adjacent dimensions, whereas transformers pairs a head's two halves.
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(name_map.get_name(name, try_suffixes=[".weight"]), weight.detach().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="session")
def local_model():
    from judge.llm.local import LocalModel

    return LocalModel(SMALL_CHAT_MODEL, "float32")


@pytest.fixture(scope="session")
def llm_server(request, tmp_path_factory):
    """A llama.cpp server with the weights of `local_model`."""
    if not shutil.which("llama-server"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("llama.cpp's llama-server is not installed.")
    port, directory = find_free_port(), tmp_path_factory.mktemp("llm-server")
    model_path, log = directory / "model.gguf", directory / "log.txt"
    write_gguf(request.getfixturevalue("local_model"), model_path)
    flags = f"--host 127.0.0.1 --port {port} --threads 1 --ctx-size {CONTEXT_LENGTH} --parallel 1".split()
    with (
        log.open("w") as output,
        subprocess.Popen(["llama-server", "-m", model_path, *flags], stdout=output, stderr=output) as server,
    ):
        try:
            _wait_until_ready(f"http://127.0.0.1:{port}/health", server, log)
            yield LlmServer(f"http://127.0.0.1:{port}/v1", SMALL_CHAT_MODEL)
        finally:
            server.kill()
    model_path.unlink()


def _wait_until_ready(url, server, log):
    for _ in range(MAX_STARTUP_POLL_COUNT):
        if server.poll() is not None:
            break
        try:
            return httpx.get(url, timeout=60).raise_for_status()
        except (httpx.ConnectError, httpx.HTTPStatusError):
            time.sleep(0.25)
    pytest.fail(f"llama-server did not start:\n{log.read_text()}")
