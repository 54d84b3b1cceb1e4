"""The child process: gets the model's file, and serves it on loopback until its standard input closes."""

import _thread
import json
import os
import signal
import sys
import threading
import time
from importlib import resources
from pathlib import Path
from typing import Any

import httpx
import xllamacpp

from dline_jupyter.errors import DlineError
from dline_jupyter.providers.embedded import files

CLEANUP_SECONDS = 2
OWN_TEMPLATE = "{#- The model's own template -#}\n"  # its place in tools.jinja
PROMPT_CACHE_MIB = 1_024
# A model that was never trained on this way of calling tools keeps to it best with little randomness.
TAUGHT_TEMPERATURE = 0.1
TAUGHT_SEED = 1  # so that the tours go the same way for everyone


def main() -> None:
    # llama.cpp writes to the standard output, so the reports take it over under another descriptor.
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def report(**fields: object) -> None:
        print(json.dumps(fields), file=reports, flush=True)

    order = json.loads(sys.stdin.readline())
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_end_with_the_kernel, daemon=True).start()
    try:
        path = files.gguf_file(order["model"], lambda text, fraction: report(text=text, fraction=fraction))
        report(text=f"Loading {path.stem}…", fraction=None)
        server = _serve(path, order["window"], order["key"])
        report(address=server.listening_address)
        while True:
            time.sleep(0.1)
    except DlineError as error:
        report(error=str(error))
    except KeyboardInterrupt:
        pass
    except RuntimeError as error:
        print(error, file=sys.stderr, flush=True)
    # An ordinary exit would wait for the reply that the server is writing.
    os._exit(1)


def _end_with_the_kernel() -> None:
    os.read(sys.stdin.fileno(), 1)
    _thread.interrupt_main()  # so that half-written files are removed
    time.sleep(CLEANUP_SECONDS)
    os._exit(1)


def _serve(path: Path, window: int, key: str) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.n_ctx = window
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.use_jinja = True
    params.ui = params.endpoint_slots = params.warmup = False
    params.cache_ram_mib = PROMPT_CACHE_MIB
    params.verbosity = 1
    server = xllamacpp.Server(params)
    headers = {"Authorization": f"Bearer {key}"}
    props = httpx.get(
        f"{server.listening_address}/props", headers=headers, trust_env=False, timeout=None
    ).json()
    abilities = props["chat_template_caps"]
    if abilities["supports_tools"] and abilities["supports_tool_calls"]:
        return server
    # llama.cpp would drop the tools, or the earlier calls, without a word.
    del server
    teaching = (resources.files(__package__) / "tools.jinja").read_text(encoding="utf-8")
    params.chat_template = teaching.replace(OWN_TEMPLATE, props["chat_template"])
    params.sampling.seed = TAUGHT_SEED
    params.sampling.temp = TAUGHT_TEMPERATURE
    return xllamacpp.Server(params)


if __name__ == "__main__":
    main()
