"""A hand-written loop on the openai SDK. It validates no arguments, and runs a reply's async calls concurrently."""

import asyncio
import json

from ..workloads import INSTRUCTIONS
from . import build_tool_definition, create_sdk_client


class Client:
    def __init__(self, url, tools, is_warm):
        self.sdk = create_sdk_client(url, is_warm)
        self.close = self.sdk.close
        self.functions = {function.__name__: function for function in tools}
        self.options = {"model": "scripted", "tools": [build_tool_definition(function) for function in tools]}

    async def get_answer(self, prompt):
        messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": prompt}]
        while True:
            message = (await self.sdk.chat.completions.create(messages=messages, **self.options)).choices[0].message
            if not message.tool_calls:
                return message.content
            calls = [(call.id, call.function.name, call.function.arguments) for call in message.tool_calls]
            messages += await self.execute_calls(calls)

    async def stream_answer(self, prompt):
        messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": prompt}]
        while True:
            calls = {}
            async for chunk in await self.sdk.chat.completions.create(messages=messages, stream=True, **self.options):
                for choice in chunk.choices:
                    if choice.delta.content:
                        yield choice.delta.content
                    for part in choice.delta.tool_calls or ():
                        if part.id:
                            calls[part.index] = (part.id, part.function.name, [])
                        calls[part.index][2].append(part.function.arguments)
            if not calls:
                return
            messages += await self.execute_calls(
                [(id, name, "".join(fragments)) for id, name, fragments in calls.values()]
            )

    async def execute_calls(self, calls):
        results = [self.functions[name](**json.loads(arguments)) for _, name, arguments in calls]
        if asyncio.iscoroutine(results[0]):
            results = await asyncio.gather(*results)
        tool_calls = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": raw}} for id, name, raw in calls
        ]
        pairs = zip(calls, results, strict=True)
        tool_messages = [{"role": "tool", "tool_call_id": call[0], "content": result} for call, result in pairs]
        return [{"role": "assistant", "tool_calls": tool_calls}, *tool_messages]
