"""`transformers serve` with a small real model, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from probcoupling.endpoint.settings import Endpoint
from testbed.chat_server import KEY_VARIABLE

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
SAMPLE = {"generation_config": json.dumps({"do_sample": True})}
"""Without this the server follows the model's own defaults, and this model's are greedy."""


@contextmanager
def serve_real(log):
    """Yields an `Endpoint` once the model is loaded."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--dtype", "float32"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--default-seed", "0"]
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process,
    ):
        try:
            while not _listening(port):
                assert process.poll() is None, log.read_text()
                time.sleep(0.5)
            url = f"http://127.0.0.1:{port}/v1"
            yield Endpoint(model=MODEL, base_url=url, key_variable=KEY_VARIABLE, extra=SAMPLE)
        finally:
            process.terminate()  # not kill: it has a process of its own to stop


def _listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
