"""The OpenAI Agents SDK on Chat Completions, with tracing off."""

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled

from ..workloads import INSTRUCTIONS, MAX_STEPS
from . import create_sdk_client

set_tracing_disabled(True)


class Client:
    def __init__(self, url, tools, is_warm):
        sdk = create_sdk_client(url, is_warm)
        self.close = sdk.close
        model = OpenAIChatCompletionsModel("scripted", sdk)
        self.agent = Agent("shop", instructions=INSTRUCTIONS, model=model, tools=list(map(function_tool, tools)))

    async def get_answer(self, prompt):
        return (await Runner.run(self.agent, prompt, max_turns=MAX_STEPS)).final_output

    async def stream_answer(self, prompt):
        async for event in Runner.run_streamed(self.agent, prompt, max_turns=MAX_STEPS).stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                yield event.data.delta
