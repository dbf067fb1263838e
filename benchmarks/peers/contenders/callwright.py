"""callwright with its default settings, except the step limit. The one tool that waits is declared a read."""

from callwright import Agent, Model, events, tool

from ..workloads import INSTRUCTIONS, MAX_STEPS, fetch


class Client:
    def __init__(self, url, tools, is_warm):
        tools = [tool(function, effect="read") if function is fetch else function for function in tools]
        model = Model("scripted", base_url=url, api_key="unused")
        self.agent = Agent(model, tools, instructions=INSTRUCTIONS, max_steps=MAX_STEPS)

    async def get_answer(self, prompt):
        return (await self.agent.arun(prompt)).text

    async def stream_answer(self, prompt):
        async for event in self.agent.astream(prompt):
            if isinstance(event, events.TextDelta):
                yield event.text

    async def close(self):
        """The connection pool closes with the event loop."""
