"""What the gateway adds to a request, beside the LiteLLM proxy, and whether it sustains 500 streams. Linux only.

    python -m venv /tmp/litellm && /tmp/litellm/bin/pip install -r benchmarks/requirements-gateway.txt
    python benchmarks/gateway.py --litellm /tmp/litellm/bin/litellm

Both proxy the same scripted Chat Completions server, with one worker, a key and no access log. Requests in
each client protocol go one at a time, to each in turn. Added latency is the median, less the median of calling
that server directly.
"""

import argparse
import asyncio
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import aiohttp
from aiohttp import web

KEY = "sk-benchmark-key-for-loopback-only"
STREAM_COUNT = 500
WORD_COUNT = 40
ROUND_SIZE = 10  # consecutive requests to one server
TOOLS = json.loads((Path(__file__).parents[1] / "tests/data/wire_cases/tools.json").read_text())
CALL = {"id": "call_1", "type": "function", "function": {"name": "get_orders", "arguments": '{"user": "ada"}'}}
LITELLM_REMOTE_DATA = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS BLOG_POSTS AUTOROUTER_PRESETS POLICY_TEMPLATES"
ENVELOPE = {"id": "r", "created": 1, "model": "m"}


class Protocol(NamedTuple):
    path: str
    history_field: str
    fields: dict
    last_event: str
    get_text: Callable  # of a stream event


def get_chat_text(event):
    return "".join(choice["delta"].get("content") or "" for choice in event["choices"])


def get_responses_text(event):
    return event["delta"] if event["type"] == "response.output_text.delta" else ""


def get_anthropic_text(event):
    return event.get("delta", {}).get("text", "")


FUNCTIONS = [tool["function"] for tool in TOOLS]
RESPONSES_TOOLS = [{"type": "function", **function} for function in FUNCTIONS]
ANTHROPIC_TOOLS = [
    {"name": function["name"], "description": function["description"], "input_schema": function["parameters"]}
    for function in FUNCTIONS
]
CHAT = Protocol("chat/completions", "messages", {"tools": TOOLS}, "[DONE]", get_chat_text)
PROTOCOLS = (
    CHAT,
    Protocol("responses", "input", {"tools": RESPONSES_TOOLS}, "response.completed", get_responses_text),
    Protocol("messages", "messages", {"tools": ANTHROPIC_TOOLS, "max_tokens": 256}, "message_stop", get_anthropic_text),
)


def encode_chunk(delta, finish_reason=None):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
    return f"data: {json.dumps(ENVELOPE | {'object': 'chat.completion.chunk', 'choices': choices})}\n\n".encode()


def serve_model(port):
    """Reply with one call, after 40 words in a stream. Streams of the load test wait until all are open."""
    barrier = asyncio.Barrier(STREAM_COUNT)

    async def handle_completion(request):
        body = await request.json()
        if not body.get("stream"):
            message = {"role": "assistant", "content": None, "tool_calls": [CALL]}
            choices = [{"index": 0, "message": message, "finish_reason": "tool_calls"}]
            usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
            return web.json_response(ENVELOPE | {"object": "chat.completion", "choices": choices, "usage": usage})
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        is_load_test = body["messages"][-1]["content"] == "load test"
        for index in range(WORD_COUNT):
            await response.write(encode_chunk({"content": f"word{index} "}))
            if is_load_test and index == 0:
                await barrier.wait()
            elif is_load_test:
                await asyncio.sleep(0.02)
        await response.write(
            encode_chunk({"tool_calls": [CALL | {"index": 0}]}) + encode_chunk({}, "tool_calls") + b"data: [DONE]\n\n"
        )
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", handle_completion)
    web.run_app(app, host="127.0.0.1", port=port, backlog=2048, access_log=None)


class ServerProcess:
    def __init__(self, stack, directory, command, **variables):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self._log = Path(directory) / f"{self.port}.log"
        log = stack.enter_context(self._log.open("w"))
        command = [*command, "--port", str(self.port)]
        self.process = subprocess.Popen(command, env=os.environ | variables, cwd=directory, stdout=log, stderr=log)
        stack.enter_context(self.process)
        stack.callback(self.process.kill)

    def wait_until_ready(self):
        while self.process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.2)
        sys.exit(self._log.read_text())

    def get_cpu_milliseconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")

    def get_memory_mib(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20

    async def time_request(self, session, protocol, stream, prompt="What has ada ordered?"):
        """Send one request, check its reply, and return its latency in milliseconds."""
        body = {"model": "m", "stream": stream, **protocol.fields}
        body[protocol.history_field] = [{"role": "user", "content": prompt}]
        start_time = time.perf_counter()
        async with session.post(f"{self.url}/{protocol.path}", json=body) as response:
            text = await response.text()
        milliseconds = (time.perf_counter() - start_time) * 1000
        assert response.status == 200 and CALL["id"] in text, text
        if stream:
            events = [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")]
            words = "".join(map(protocol.get_text, events))
            assert len(words.split()) == WORD_COUNT and protocol.last_event in text, text
        return milliseconds


async def compare_servers(session, servers, protocol, stream, request_count):
    async def time_round(name):
        server_protocol = CHAT if name == "direct" else protocol
        latencies = [await servers[name].time_request(session, server_protocol, stream) for _ in range(ROUND_SIZE)]
        await asyncio.sleep(0.05)  # work done after a reply must not slow the next server
        return latencies

    for name in [*servers] * 2:  # warm-up
        await time_round(name)
    cpu_before = {name: server.get_cpu_milliseconds() for name, server in servers.items()}
    times = {name: [] for name in servers}
    for name in [*servers] * (request_count // ROUND_SIZE):
        times[name] += await time_round(name)
    direct = statistics.median(times.pop("direct"))
    costs = {}
    print(f"\n/v1/{protocol.path}, {'streamed' if stream else 'whole'} (direct: {direct:.2f} ms)")
    print(f"{'':12}added ms    CPU ms    added ms, quartiles")
    for name, latencies in times.items():
        added_latency = statistics.median(latencies) - direct
        cpu = (servers[name].get_cpu_milliseconds() - cpu_before[name]) / len(latencies)
        costs[name] = (added_latency, cpu)
        lower, _, upper = statistics.quantiles(latencies)
        print(f"{name:12}{added_latency:8.2f}  {cpu:8.2f}    {lower - direct:.2f} to {upper - direct:.2f}")
    if "litellm" in costs:
        ratios = [ours / theirs for ours, theirs in zip(costs["callwright"], costs["litellm"], strict=True)]
        print(f"{'ratio':12}{ratios[0]:8.3f}  {ratios[1]:8.3f}")


async def run_load_test(session, gateway, batch_count):
    print(f"\n{batch_count} batches of {STREAM_COUNT} concurrent streams; {gateway.get_memory_mib():.1f} MiB before")
    for batch in range(1, batch_count + 1):
        requests = [gateway.time_request(session, CHAT, True, "load test") for _ in range(STREAM_COUNT)]
        outcomes = await asyncio.gather(*requests, return_exceptions=True)
        errors = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
        print(f"batch {batch}: {len(errors)} errors, {gateway.get_memory_mib():.1f} MiB", *map(repr, errors[:1]))


async def run_measurements(servers, request_count, batch_count):
    connector = aiohttp.TCPConnector(limit=0)
    headers = {"authorization": f"Bearer {KEY}"}
    async with aiohttp.ClientSession(connector=connector, headers=headers) as session:
        for protocol in PROTOCOLS:
            for stream in (False, True):
                await compare_servers(session, servers, protocol, stream, request_count)
        await run_load_test(session, servers["callwright"], batch_count)


def main(litellm, request_count, batch_count):
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        model = ServerProcess(stack, directory, [sys.executable, os.path.abspath(__file__)])
        command = [sys.executable, "-m", "callwright", "serve", "-m", "m", "--base-url", model.url, "--store", "a.db"]
        servers = {"direct": model, "callwright": ServerProcess(stack, directory, command, CALLWRIGHT_SERVE_KEY=KEY)}
        if litellm:
            route = {"model": "openai/m", "api_base": model.url, "api_key": KEY, "use_chat_completions_api": True}
            config = {
                "model_list": [{"model_name": "m", "litellm_params": route}],
                "general_settings": {"master_key": KEY},
                "litellm_settings": {"use_chat_completions_url_for_anthropic_messages": True, "telemetry": False},
            }
            (Path(directory) / "litellm.yaml").write_text(json.dumps(config))
            (Path(directory) / "log.json").write_text('{"version": 1, "disable_existing_loggers": true}')
            options = ["--config", "litellm.yaml", "--log_config", "log.json", "--host", "127.0.0.1"]
            offline = {f"LITELLM_LOCAL_{data}": "True" for data in LITELLM_REMOTE_DATA.split()}
            quiet = {"LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION", "LITELLM_TELEMETRY_DISABLED": "true"}
            servers["litellm"] = ServerProcess(
                stack, directory, [os.path.abspath(litellm), *options], **offline, **quiet
            )
        for server in servers.values():
            server.wait_until_ready()
        asyncio.run(run_measurements(servers, request_count, batch_count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--litellm", help="the path of the litellm command; without it, only callwright is measured")
    parser.add_argument("--requests", type=int, default=200, help="for each server and protocol, whole and streamed")
    parser.add_argument("--batches", type=int, default=8, help="of the load test")
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.port:
        serve_model(arguments.port)
    else:
        main(arguments.litellm, arguments.requests, arguments.batches)
