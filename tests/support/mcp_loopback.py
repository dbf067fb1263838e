"""An SDK server on a loopback port in this process, behind a proxy whose behaviour a test controls."""

import contextlib
import json
import socket
import threading

import uvicorn
from starlette.requests import Request
from starlette.responses import Response


class McpProxy:
    """An ASGI app. `statuses` answer the next tool calls in place of the server; `methods` lists those received."""

    def __init__(self, app, is_legacy):
        self._app = app
        self._is_legacy = is_legacy  # so that the client falls back to a protocol version with sessions
        self.url = ""
        self.statuses = []
        self.methods = []
        self.token = None
        self.session_ids = set()
        self._expired_session_ids = set()

    def expire_sessions(self):
        self._expired_session_ids |= self.session_ids - {None}

    def _get_status(self, request, method):
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return 401
        if request.headers.get("mcp-session-id") in self._expired_session_ids:
            return 404
        if method == "server/discover" and self._is_legacy:
            return 400
        if method == "tools/call" and self.statuses:
            return self.statuses.pop(0)
        return None

    async def __call__(self, scope, receive, send):
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        messages = [{"type": "http.request", "body": await request.body()}]
        method = json.loads(messages[0]["body"]).get("method")
        self.methods.append(method)
        self.session_ids.add(request.headers.get("mcp-session-id"))
        status = self._get_status(request, method)
        if status:
            return await Response(status_code=status)(scope, receive, send)

        async def replay_body():
            return messages.pop() if messages else await receive()

        return await self._app(scope, replay_body, send)


@contextlib.contextmanager
def serve_sdk_server(server, *, is_legacy=False):
    proxy = McpProxy(server.streamable_http_app(), is_legacy)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        proxy.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        config = uvicorn.Config(proxy, log_config=None, access_log=False, timeout_graceful_shutdown=0)
        http_server = uvicorn.Server(config)
        thread = threading.Thread(target=http_server.run, args=([listener],))
        thread.start()
        try:
            yield proxy
        finally:
            http_server.should_exit = True
            thread.join()
