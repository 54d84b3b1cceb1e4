"""HTTP on loopback: routes, streams and the faults of a connection."""

import contextlib
import socket
import socketserver
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler

import msgspec

from tests.scripted import anthropic_messages, openai_chat, openai_responses
from tests.scripted.request import Refusal, Request

ROUTES = {
    "/v1/messages": anthropic_messages,
    "/v1/chat/completions": openai_chat,
    "/v1/responses": openai_responses,
    "/v1/responses/compact": openai_responses,
}
PROXY_PAGE = b"<html><head><title>Bad Gateway</title></head><body><h1>Bad Gateway</h1></body></html>"
POLL_SECONDS = 0.01


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, provider):
        super().__init__(("127.0.0.1", 0), Handler)
        self.provider = provider
        self.closing = threading.Event()
        self.accepted = 0
        self._open = set()
        self._errors = []
        threading.Thread(target=self.serve_forever, args=(POLL_SECONDS,), daemon=True).start()

    def process_request(self, connection, address):
        self.accepted += 1
        self._open.add(connection)
        super().process_request(connection, address)

    def close_request(self, connection):
        self._open.discard(connection)
        super().close_request(connection)

    def handle_error(self, connection, address):
        if not isinstance(error := sys.exception(), OSError):
            self._errors.append(error)
            super().handle_error(connection, address)

    def close(self):
        """Stop, and raise whatever a test's own function raised on a server thread."""
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in tuple(self._open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self._errors:
            raise self._errors.pop(0)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        provider = self.server.provider
        provider.probes.append(self.path)
        if self.command == "GET" and self.path == "/v1/models":
            window = {"max_model_len": provider.window} if provider.reports_window else {}
            self._send(200, {"object": "list", "data": [{"id": provider.model, "object": "model", **window}]})
        else:
            self._send(404, openai_chat.error(404, "Not found."))

    def do_POST(self):
        path = self.path.partition("?")[0]
        raw = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(raw) < length:
            raise ConnectionAbortedError
        if not (wire := ROUTES.get(path)):
            return self.do_GET()
        request = Request(wire.NAME, path, {name.lower(): value for name, value in self.headers.items()}, raw)
        request.arrived = time.time()
        try:
            self._answer(request, wire)
        finally:
            request.answered = time.time()

    def _answer(self, request, wire):
        provider = self.server.provider
        try:
            provider.answer(request, wire)
        except Refusal as refusal:
            return self._send(refusal.status, wire.error(refusal.status, str(refusal), refusal.code))
        reply = request.reply
        if reply.delay:
            self.server.closing.wait(reply.delay)
        if reply.fault == "html":
            return self._send(reply.status, PROXY_PAGE, reply.headers, "text/html")
        if reply.status != 200:
            return self._send(reply.status, wire.error(reply.status, reply.text), reply.headers)
        if request.options.get("stream"):
            return self._stream(request, wire)
        self._pause(reply)
        body = msgspec.json.encode(provider.compacted(request) if request.is_native else wire.whole(request))
        if reply.fault == "error":
            body = msgspec.json.encode(wire.error(500, "The server had an error."))
        return self._send(200, body[: len(body) // 2] if reply.fault == "bad_json" else body)

    def _send(self, status, body, headers=(), kind="application/json"):
        body = body if isinstance(body, bytes) else msgspec.json.encode(body)
        self._begin(status, {"Content-Type": kind, "Content-Length": len(body), **dict(headers)})
        self.wfile.write(body)

    def _begin(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _stream(self, request, wire):
        reply, events = request.reply, list(wire.events(request))
        last_part = max(part for _, part in events)
        deltas = [at for at, (_, part) in enumerate(events) if part == last_part]
        half_way = deltas[len(deltas) // 2]
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        began = time.monotonic()
        for at, (event, _) in enumerate(events):
            if reply.pace and (early := began + at / reply.pace - time.monotonic()) > 0:
                time.sleep(early)
            if at == half_way:
                self._pause(reply)
                if reply.fault in ("error", "bad_json"):
                    self._event(wire.stream_error() if reply.fault == "error" else '{"type": "content_bl')
                    break
            self._event(event)
            if reply.deltas or reply.pace:
                self.wfile.flush()
        self.wfile.write(b"0\r\n\r\n")

    def _event(self, event):
        if isinstance(event, str):
            data = f"data: {event}\n\n".encode()
        else:
            name = f"event: {event['type']}\n".encode() if "type" in event else b""
            data = b"%bdata: %b\n\n" % (name, msgspec.json.encode(event))
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def _pause(self, reply):
        """Half way through a reply: wait at its gate, then stall or hang up if it says so."""
        if gate := reply.gate:
            self.wfile.flush()
            gate.reached.set()
            while not (gate.opened.wait(POLL_SECONDS) or self.server.closing.is_set()):
                pass
        if reply.fault in ("stall", "cut"):
            self.wfile.flush()
            if reply.fault == "stall":
                self.connection.recv(1)  # returns when either side hangs up
            raise ConnectionAbortedError
