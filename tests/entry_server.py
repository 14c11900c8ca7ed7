"""A web server on loopback that serves zoo entries, and stands in for the few calls of the Hub that publish one."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants
import huggingface_hub.hf_api

TOKEN = "hf_made_up"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, status, body=b"", headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.asked.append(path)
        server.tokens.append(self.headers["Authorization"])
        if (repository := path.removeprefix("/api/models/")) in server.private:
            return self.answer(200, {"id": repository, "private": server.private[repository]})
        found = server.files.get(path)
        if callable(found):
            return found(self)
        return self.answer(404, headers={"X-Error-Code": "RepoNotFound"}) if found is None else self.answer(200, found)

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        repository = "/".join(self.path.split("/")[3:5])
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(403, {"error": "This token may not write."})
        if self.path == "/api/repos/create":
            asked = json.loads(body)
            if (repository := f"{asked['organization']}/{asked['name']}") in server.private:
                return self.answer(409, {"error": "It exists.", "url": f"{server.url}/{repository}"})
            server.private[repository] = asked.get("private", asked.get("visibility") == "private")
            return self.answer(200, {"url": f"{server.url}/{repository}"})
        if self.path.endswith("/preupload/main"):
            modes = [{"uploadMode": "regular", "shouldIgnore": False} | file for file in json.loads(body)["files"]]
            return self.answer(200, {"files": modes})
        if self.path.endswith("/commit/main"):
            for file in (line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"):
                server.files[f"/{repository}/resolve/main/{file['path']}"] = base64.b64decode(file["content"])
            return self.answer(
                200, {"commitUrl": f"{server.url}/{repository}/commit/{'c' * 40}", "commitOid": "c" * 40}
            )
        return self.answer(200 if self.path == "/api/validate-yaml" else 404, {})


class Server(ThreadingHTTPServer):
    """`files` maps a path to its bytes, or to a function that answers. `private` holds the Hub's repositories."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.files, self.private, self.asked, self.tokens = {}, {}, [], []

    def offer(self, folder, path="/entry"):
        self.files |= {f"{path}/{file.name}": file.read_bytes() for file in folder.iterdir()}
        return self.url + path

    def stop(self):
        self.shutdown()
        self.server_close()


@contextmanager
def serving(monkeypatch, tls=None):
    monkeypatch.setenv("no_proxy", "*")
    server = Server(tls)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def as_hub(monkeypatch, cache):
    """The Hub's client talks to the server alone, with a made-up token and an empty cache."""
    with serving(monkeypatch) as server:
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", server.url)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", server.url)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield server
