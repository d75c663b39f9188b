"""A mock OpenAI-compatible server on loopback. Each test scripts its replies and HTTP errors."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

DROP_CONNECTION = object()


def build_completion(content, finish_reason="stop", **fields):
    """Return the (status, body) of a chat completion with the additional top-level `fields`."""
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return 200, json.dumps({"choices": [choice], **fields})


class CompletionHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.prompts.append(request["messages"][0]["content"])
        self.server.requests.append(request)
        self.server.last_path, self.server.last_headers = self.path, self.headers
        reply = self.server.respond(request)
        if reply is DROP_CONNECTION:
            return
        status, body, *extra_headers = reply if isinstance(reply, tuple) else build_completion(reply)
        self.send_response(status)
        # The default header shortens the client's backoff.
        for name, value in (extra_headers[0] if extra_headers else {"retry-after-ms": "1"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """Set `reply` to a function of the prompt, or `respond` to a function of the request body.

    It returns a reply text, (status, body), (status, body, headers) or `DROP_CONNECTION`.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), CompletionHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.prompts, self.requests = [], []

    def respond(self, request):
        return self.reply(request["messages"][0]["content"])


@pytest.fixture
def scripted_server(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with ScriptedServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
