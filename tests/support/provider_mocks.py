"""Loopback mocks of hosted providers."""

import json
from urllib.parse import urlsplit

from callwright import Model
from callwright.http.transport import HttpTransport
from tests.support.loopback import ScriptedResponse


class RedirectingTransport(HttpTransport):
    """Sends every request to a loopback server, and records its original URL."""

    def __init__(self, server):
        super().__init__()
        self.server = server
        self.urls = []

    async def send(self, method, url, headers, body=None):
        self.urls.append(url)
        return await super().send(method, self.server.origin + urlsplit(url).path, headers, body)


def create_hosted_model(server, name, **options):
    return Model(name, **{"api_key": "test-key", "transport": RedirectingTransport(server)} | options)


def run_turn(agent, stream, prompt="Go.", **options):
    if stream:
        return list(agent.stream(prompt, **options))[-1].result
    return agent.run(prompt, **options)


def build_sse_response(events):
    return ScriptedResponse(
        [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events], chunked=True
    )


def build_error_response(message, status=400, **fields):
    return ScriptedResponse({"error": {"type": "invalid_request_error", "message": message, **fields}}, status)


def create_validating_handler(validate_request, *responses):
    """Serve `responses` in order, or status 400 if `validate_request` fails."""
    queue = list(responses)

    def handle_request(request):
        if request.method == "GET":
            return ScriptedResponse({}, 404)
        try:
            validate_request(request.json)
        except AssertionError as error:
            return build_error_response(str(error))
        response = queue.pop(0) if len(queue) > 1 else queue[0]
        return response(request.json) if callable(response) else response

    return handle_request
