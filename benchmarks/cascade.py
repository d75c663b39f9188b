"""Compares `cascade` with `llm`, by replaying an LLM judge's stored verdicts through a loopback server.

python -m benchmarks.cascade FILE --peer deepseek-chat-v3-0324

FILE is native JSONL, optionally gzipped. Each row has a `label`, and the stored verdict in `peers[PEER]`.
"""

import argparse
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from judge.llm.prompt import build_prompt
from judge.methods import JudgeSettings, Method
from leaderboard.readers import read_answers
from leaderboard.validation.runner import run_validation


class ReplayHandler(BaseHTTPRequestHandler):
    server: "ReplayServer"

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][0]["content"]
        self.server.prompts.append(prompt)
        reply = {True: "Verdict: correct", False: "Verdict: incorrect", None: ""}[
            self.server.verdicts[prompt]
        ]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": reply}}]}).encode())

    def log_message(self, *_: object) -> None:
        pass


class ReplayServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, verdicts: dict[str, bool | None]) -> None:
        """`verdicts` is keyed by prompt."""
        super().__init__(("127.0.0.1", 0), ReplayHandler)
        self.verdicts = verdicts
        self.prompts: list[str] = []


def load_peer_verdicts(path: Path, peer: str) -> dict[str, bool | None]:
    """Return the stored verdict of `peer` by the prompt that the `llm` judge builds for its answer."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        rows = {(row["model"], row["task"], str(row["id"])): row for row in map(json.loads, file)}
    return {
        build_prompt(answer.judge_input).text: rows[answer.model, answer.task, answer.id]["peers"].get(peer)
        for answer in read_answers([path])
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--peer", default="deepseek-chat-v3-0324")
    parser.add_argument("--checkpoint", default=JudgeSettings.checkpoint)
    args = parser.parse_args()
    with ReplayServer(load_peer_verdicts(args.path, args.peer)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        settings = JudgeSettings(args.checkpoint, llm_model=args.peer, llm_url=url)
        print("method   accuracy  correct  requests")
        # Each run has its own database, so `cascade` cannot reuse the verdicts of `llm`.
        for methods in ([Method.LLM], [Method.HYBRID, Method.CASCADE]):
            server.prompts.clear()
            [result] = run_validation([args.path], methods, settings)
            for method, verdicts in result.verdicts.items():
                pairs = zip(result.answer_set.answers, verdicts, strict=True)
                correct_count = sum(answer.label == verdict.is_correct() for answer, verdict in pairs)
                request_count = 0 if method == Method.HYBRID else len(server.prompts)
                accuracy = correct_count / len(verdicts)
                print(f"{method:<8} {accuracy:8.1%} {correct_count:8,} {request_count:9,}", flush=True)
        server.shutdown()


if __name__ == "__main__":
    main()
