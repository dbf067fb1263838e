"""An ASGI app on a real socket, which tests of disconnects and shutdown need, and a client for it."""

import http.client
import json
import threading
from dataclasses import dataclass
from functools import cached_property

import uvicorn
lazy import openai

from callwright.cli.serve import create_listener

API_KEY = "test-key"
COMPLETIONS_PATH = "/v1/chat/completions"


@dataclass
class AppResponse:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def events(self):
        lines = self.text.splitlines()
        return [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: {")]

    @property
    def answer_text(self):
        """The assistant's text in a completion, streamed or not."""
        if self.events:
            return "".join(event["choices"][0]["delta"].get("content", "") for event in self.events)
        return self.json["choices"][0]["message"]["content"]


class AppClient:
    def __init__(self, port, key=API_KEY):
        self.port = port
        self.key = key
        self.origin = f"http://127.0.0.1:{port}"

    @cached_property
    def openai_client(self):
        http_client = openai.DefaultHttpxClient(verify=False)  # loading certificates takes longer than a test
        return openai.OpenAI(base_url=f"{self.origin}/v1", api_key=self.key, max_retries=0, http_client=http_client)

    def start_request(self, path, body=None, headers=None, method=None):
        """Send a request, and return its connection without reading the response."""
        if method is None:
            method = "GET" if body is None else "POST"
        if isinstance(body, dict):
            body = json.dumps(body).encode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        connection.request(method, path, body, {"authorization": f"Bearer {self.key}"} | (headers or {}))
        return connection

    def send_request(self, *args, **kwargs):
        return read_response(self.start_request(*args, **kwargs))

    def post_completion(self, prompt="Go.", headers=None, **fields):
        return self.send_request(COMPLETIONS_PATH, {"messages": [build_user_message(prompt)]} | fields, headers)


class AppServer(uvicorn.Server, AppClient):
    def __init__(self, app, port=0):
        listener = create_listener("127.0.0.1", port)
        uvicorn.Server.__init__(self, uvicorn.Config(app, log_config=None, ws="none", lifespan="off"))
        AppClient.__init__(self, listener.getsockname()[1])
        self._thread = threading.Thread(target=self.run, args=[[listener]], daemon=True)
        self._thread.start()

    def drop_connections(self):
        """Close every client connection abruptly, as a network failure would."""
        for connection in list(self.server_state.connections):
            connection.loop.call_soon_threadsafe(connection.transport.abort)

    def stop_server(self):
        self.should_exit = True
        self._thread.join(20)


def read_response(connection):
    try:
        response = connection.getresponse()
        return AppResponse(response.status, response.headers, response.read().decode())
    finally:
        connection.close()


def build_user_message(text):
    return {"role": "user", "content": text}
