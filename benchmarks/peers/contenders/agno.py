"""agno's Agent on Chat Completions, with telemetry off."""

from agno.agent import Agent, RunEvent
from agno.models.openai import OpenAIChat

from ..workloads import INSTRUCTIONS
from . import create_sdk_client


class Client:
    def __init__(self, url, tools, is_warm):
        sdk = create_sdk_client(url, is_warm)
        self.close = sdk.close
        model = OpenAIChat(id="scripted", base_url=url, api_key="unused", async_client=sdk)
        self.agent = Agent(model=model, tools=tools, instructions=INSTRUCTIONS, telemetry=False)

    async def get_answer(self, prompt):
        return (await self.agent.arun(prompt)).content

    async def stream_answer(self, prompt):
        async for event in self.agent.arun(prompt, stream=True):
            if event.event == RunEvent.run_content and event.content:
                yield event.content
