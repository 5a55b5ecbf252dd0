"""Loopback stand-ins for the servers that countpipe talks to."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Request(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        with suppress(ConnectionError):
            self.server.respond(self)

    do_HEAD = do_POST = do_PUT = do_GET

    def json(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, body=b"", status=200, headers=(), length=None):
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **dict(headers)}
        self.send_response(status)
        for name, value in {"Content-Length": len(body) if length is None else length, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


@contextmanager
def serving(respond):
    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        server.respond = respond
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def completion(content, finish_reason="stop", refusal=None, usage=True):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    body = {"id": "1", "object": "chat.completion", "created": 0, "model": "stand-in"}
    body["choices"] = [{"index": 0, "finish_reason": finish_reason, "message": message}]
    return body | ({"usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}} if usage else {})
