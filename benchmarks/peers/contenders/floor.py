"""The least that a client can do: bare aiohttp, with no checks, retries or events. It is a baseline, not a peer.

Like callwright, it uses a fast JSON library, encodes each part once, and starts a read mid-stream.
"""

import asyncio

import aiohttp
from msgspec import Raw
from msgspec.json import decode, encode

from ..workloads import INSTRUCTIONS
from . import build_tool_definition

_HEADERS = {"Authorization": "Bearer unused", "Content-Type": "application/json"}


class Client:
    def __init__(self, url, tools, is_warm):
        self.url = url + "/chat/completions"
        self.session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=_HEADERS)
        self.close = self.session.close
        self.functions = {function.__name__: function for function in tools}
        self.tools = Raw(encode([build_tool_definition(function) for function in tools]))

    def post_request(self, messages, stream):
        body = {"model": "scripted", "tools": self.tools, "messages": messages, "stream": stream}
        return self.session.post(self.url, data=encode(body), raise_for_status=True)

    def execute_call(self, call):
        return self.functions[call["function"]["name"]](**decode(call["function"]["arguments"]))

    async def get_answer(self, prompt):
        messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": prompt}]
        while True:
            async with self.post_request(messages, False) as response:
                message = decode(await response.read())["choices"][0]["message"]
            calls = message.get("tool_calls")
            if not calls:
                return message["content"]
            messages += _build_step_messages(calls, map(self.execute_call, calls))

    async def stream_answer(self, prompt):
        messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": prompt}]
        while True:
            calls = []
            fragments = []
            results = []
            buffer = b""
            async with self.post_request(messages, True) as response:
                async for data in response.content.iter_any():
                    *events, buffer = (buffer + data).split(b"\n\n")
                    for event in events:
                        if event == b"data: [DONE]":
                            continue
                        for choice in decode(event[6:])["choices"]:
                            text = choice["delta"].get("content")
                            if text:
                                yield text
                            for part in choice["delta"].get("tool_calls", ()):
                                self.add_call_fragment(part, calls, fragments, results)
            if not calls:
                return
            messages += _build_step_messages(
                calls, [await result if asyncio.isfuture(result) else result for result in results]
            )

    def add_call_fragment(self, part, calls, fragments, results):
        if "id" in part:
            calls.append(part)
        fragments.append(part["function"]["arguments"])
        if fragments[-1].endswith("}"):  # the scripts' arguments contain no other brace
            calls[-1]["function"]["arguments"] = "".join(fragments)
            fragments.clear()
            result = self.execute_call(calls[-1])
            if asyncio.iscoroutine(result):
                result = asyncio.create_task(result)
            results.append(result)


def _build_step_messages(calls, results):
    pairs = zip(calls, results, strict=True)
    tool_messages = [{"role": "tool", "tool_call_id": call["id"], "content": result} for call, result in pairs]
    return [Raw(encode(message)) for message in ({"role": "assistant", "tool_calls": calls}, *tool_messages)]
