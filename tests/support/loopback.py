"""A loopback HTTP server for tests, and builders of Chat Completions responses."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from callwright import Model


@dataclass
class ScriptedResponse:
    """A response. `body` is JSON data, text, or a list of chunks; a number or a function among them is a pause."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    chunked: bool = False


@dataclass
class ReceivedRequest:
    method: str
    path: str
    headers: object
    raw: bytes

    @property
    def json(self):
        return json.loads(self.raw)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve_request(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        response = self.server.owner.handle_request(ReceivedRequest(self.command, self.path, self.headers, raw))
        self.send_response_only(response.status)
        content_type = "text/event-stream" if response.chunked else "application/json"
        for name, value in ({"content-type": content_type} | response.headers).items():
            self.send_header(name, value)
        if response.chunked:
            return self.send_chunks(response.body)
        data = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        self.send_header("content-length", len(data))
        self.end_headers()
        return self.wfile.write(data)

    do_GET = do_POST = serve_request

    def send_chunks(self, chunks):
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            if isinstance(chunk, int | float):
                time.sleep(chunk)
            elif callable(chunk):
                chunk()
            elif data := chunk.encode() if isinstance(chunk, str) else chunk:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *args):
        pass


class LoopbackServer:
    """Serves `responses` in order, then repeats the last. A response may be a function of the request."""

    def __init__(self, *responses):
        self.replies = list(responses)
        self.received = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.owner = self
        self._server.request_queue_size = 512
        self._server.handle_error = lambda *args: None  # some tests disconnect early
        self._server.block_on_close = False
        self._server.server_bind()
        self._server.server_activate()
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def handle_request(self, request):
        self.received.append(request)
        response = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        response = response(request) if callable(response) else response
        return response if isinstance(response, ScriptedResponse) else ScriptedResponse(response)

    @property
    def bodies(self):
        return [request.json for request in self.received if request.raw]

    def model(self, name="test-model", **options):
        return Model(name, **{"base_url": self.url} | options)

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def build_tool_call(name, arguments, id="call_1", **extra):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": id, "type": "function", "function": {"name": name, "arguments": text}, **extra}


def build_completion(text=None, calls=(), finish=None, **extra):
    message = {"role": "assistant", "content": text, **({"tool_calls": list(calls)} if calls else {}), **extra}
    choice = {"index": 0, "message": message, "finish_reason": finish or ("tool_calls" if calls else "stop")}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return {"id": "r", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}


def build_chunk(delta, finish=None):
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}]})}\n\n"


def build_call_fragment(arguments, index=0, id=None, name=None):
    entry = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return {"tool_calls": [entry]}


def build_stream(*deltas, finish="stop"):
    """A stream of deltas. A string is text; a number or a function is a pause."""
    as_deltas = [{"content": delta} if isinstance(delta, str) else delta for delta in deltas]
    chunks = [build_chunk(delta) if isinstance(delta, dict) else delta for delta in as_deltas]
    return ScriptedResponse([*chunks, build_chunk({}, finish), "data: [DONE]\n\n"], chunked=True)


def build_raw_stream(*chunks):
    """A stream of exactly `chunks`. One that is not a string is sent as a JSON event."""
    events = [chunk if isinstance(chunk, str) else f"data: {json.dumps(chunk)}\n\n" for chunk in chunks]
    return ScriptedResponse(events, chunked=True)
