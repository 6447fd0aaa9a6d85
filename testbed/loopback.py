"""An HTTP server on a free loopback port, for as long as a `with` block lasts."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        response = self.server.respond(self)
        if response is None:
            self.close_connection = True
            return
        status, body, headers = response
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_POST = do_HEAD = do_GET

    def handle(self):
        with suppress(ConnectionError):  # clients time out and get killed on purpose
            super().handle()

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


@contextmanager
def listen(respond, port=0):
    """Yields the address. `respond(handler)` gives (status, body, headers), or None to hang up."""
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.respond = respond
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
