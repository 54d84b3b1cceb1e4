"""Fetching a model, from a hub on loopback into an empty cache."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dline_jupyter.errors import SettingError
from dline_jupyter.providers import embedded
from dline_jupyter.settings import folders
from tests.model.test_process import props, serving, tiny_file

pytestmark = pytest.mark.model

FILE = "local:owner/repo/q8/tiny.gguf"
FETCH = """
import sys
from dline_jupyter.providers.embedded.files import gguf_file

print(gguf_file(sys.argv[1], lambda text, fraction: None))
"""


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        files = self.server.files
        if "/tree/" in self.path:
            listing = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in files]
            body = json.dumps(listing).encode()
        else:
            body = files.get(self.path.partition("/resolve/")[2].partition("/")[2])
        self.send_response(200 if body else 404)
        headers = {
            "ETag": f'"{len(body or b"")}"',
            "X-Repo-Commit": "0" * 40,
            "Content-Length": len(body or b""),
        }
        for name, value in headers.items():
            self.send_header(name, value)
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return body or b""

    def do_GET(self):
        body = self.do_HEAD()
        self.server.fetched.append(self.path.rpartition("/")[2])
        if self.server.stalls:
            self.wfile.write(body[: len(body) // 2])
            self.connection.recv(1)
        else:
            self.wfile.write(body)


@pytest.fixture
def weights():
    return tiny_file().read_bytes()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.fetched, server.stalls = {}, [], False
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        for name in ("HOME", "HF_HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(tmp_path))
        yield server
        server.shutdown()


def stored():
    return sorted(path.name for path in folders.models_folder().rglob("[!.]*") if path.is_file())


def test_a_download_says_its_size_first_and_happens_once(weights, hub):
    hub.files["q8/tiny.gguf"] = weights
    events = []
    server = embedded.start(FILE, 1_024, events.append)
    assert props(server.base_url, server.key).is_success
    first = next(event for event in events if "Downloading" in event.text)
    assert first.fraction == 0
    assert f"owner/repo from Hugging Face: {len(weights) / 1e6:.0f} MB" in first.text
    assert any(event.fraction for event in events)

    embedded.stop()
    hub.files.clear()
    embedded.start(FILE, 1_024, events.append)
    assert stored() == ["tiny.gguf"]


def test_an_interrupted_download_leaves_no_file_and_no_process(hub):
    hub.files["q8/tiny.gguf"], hub.stalls = bytes(50_000_000), True

    def interrupt(event):
        if event.fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embedded.start(FILE, 512, interrupt)
    assert not serving()
    assert stored() == []


def test_kernels_that_start_together_fetch_each_part_once(hub):
    parts = [f"big-0000{number}-of-00002.gguf" for number in (1, 2)]
    hub.files = dict.fromkeys(parts, bytes(20_000_000))
    command = [sys.executable, "-c", FETCH, f"local:owner/repo/{parts[0]}"]
    kernels = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    paths = {kernel.communicate()[0].strip() for kernel in kernels}
    assert paths == {str(folders.models_folder() / "owner/repo" / parts[0])}
    assert [name for name in hub.fetched if name.endswith(".gguf")] == stored() == parts


@pytest.mark.parametrize(
    ("model", "files", "message"),
    [
        (FILE, [], "does not offer owner/repo/q8/tiny.gguf"),
        ("local:owner/repo", ["a.gguf"], "Name one of them:\nlocal:owner/repo/a.gguf"),
        (
            "local:owner/repo",
            ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"],
            "Only models built like SmolLM2",
        ),
    ],
)
def test_what_cannot_run_is_refused_before_its_weights_are_fetched(hub, model, files, message):
    hub.files = dict.fromkeys(files, b"{}")
    with pytest.raises(SettingError, match=message):
        embedded.start(model, 512, lambda event: None)
    assert "model.safetensors" not in hub.fetched
