"""Pydantic AI's Agent on Chat Completions, with no instrumentation."""

from pydantic_ai import Agent, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from ..workloads import INSTRUCTIONS, MAX_STEPS
from . import create_sdk_client

_LIMITS = UsageLimits(request_limit=MAX_STEPS)


class Client:
    def __init__(self, url, tools, is_warm):
        sdk = create_sdk_client(url, is_warm)
        self.close = sdk.close
        model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=sdk))
        self.agent = Agent(model, tools=tools, instructions=INSTRUCTIONS)

    async def get_answer(self, prompt):
        return (await self.agent.run(prompt, usage_limits=_LIMITS)).output

    async def stream_answer(self, prompt):
        async with self.agent.run_stream_events(prompt, usage_limits=_LIMITS) as events:
            async for event in events:
                if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                    yield event.delta.content_delta
                elif isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
                    yield event.part.content
