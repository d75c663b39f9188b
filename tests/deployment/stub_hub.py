"""A stub of Hugging Face on loopback: the upload API and ZeroGPU's start-up report."""

import json
import os
import subprocess
import sys
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SPACE_ID = "someone/recount"
TOKEN = "not-a-real-token"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.server.route_request(
            self.path.partition("?")[0], body, self.headers["Authorization"]
        )
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass


class StubHub(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.space = None
        self.files = {}
        self.blobs = {}
        self.commit_count = 0
        self.startup_report_count = 0

    def run_deploy_script(self, checkout, *arguments, token=TOKEN):
        """Run the documented command without the user's Hub settings."""
        variables = {"HF_ENDPOINT": self.url, "HF_TOKEN": token, "HF_HUB_DISABLE_XET": "1"}
        variables |= {"HF_HOME": str(checkout.parent / "hf-home"), "PATH": os.environ["PATH"]}
        command = [sys.executable, "-m", "scripts.deploy_space", *arguments]
        return subprocess.run(command, cwd=checkout, env=variables, capture_output=True, text=True)

    def route_request(self, path, body, authorization):
        if path == "/startup-report":
            self.startup_report_count += 1
            return 200, {}
        if path.startswith("/blobs/"):
            self.blobs[path.removeprefix("/blobs/")] = body
            return 200, {}
        if authorization != f"Bearer {TOKEN}":
            return 401, {"error": "Invalid username or password."}
        routes = {
            "/api/repos/create": self.create_repository,
            "/api/validate-yaml": lambda _: (200, {}),
            f"/api/spaces/{SPACE_ID}/tree/main": self.list_files,
            f"/api/spaces/{SPACE_ID}/preupload/main": self.select_upload_modes,
            f"/spaces/{SPACE_ID}.git/info/lfs/objects/batch": self.start_lfs_batch,
            f"/api/spaces/{SPACE_ID}/commit/main": self.apply_commit,
        }
        return routes[path](body) if path in routes else (404, {"error": f"No {path}."})

    def create_repository(self, body):
        status = 409 if self.space else 200
        self.space = self.space or json.loads(body)
        return status, {"url": f"{self.url}/spaces/{SPACE_ID}"}

    def list_files(self, _):
        return 200, [{"type": "file", "path": path, "size": 0, "oid": ""} for path in self.files]

    def select_upload_modes(self, body):
        files = json.loads(body)["files"]
        for file in files:
            file.update(shouldIgnore=False, uploadMode="lfs" if 0 in b64decode(file["sample"]) else "regular")
        return 200, {"files": files}

    def start_lfs_batch(self, body):
        blobs = json.loads(body)["objects"]
        for blob in blobs:
            blob["actions"] = {"upload": {"href": f"{self.url}/blobs/{blob['oid']}"}}
        return 200, {"transfer": "basic", "objects": blobs}

    def apply_commit(self, body):
        for line in map(json.loads, body.splitlines()):
            file = line["value"]
            match line["key"]:
                case "file":
                    self.files[file["path"]] = b64decode(file["content"])
                case "lfsFile":
                    self.files[file["path"]] = self.blobs[file["oid"]]
                case "deletedFile":
                    del self.files[file["path"]]
        self.commit_count += 1
        return 200, {"commitUrl": f"{self.url}/spaces/{SPACE_ID}/commit/{'0' * 40}", "commitOid": "0" * 40}
