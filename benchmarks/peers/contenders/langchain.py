"""LangChain's create_agent, with no checkpointer and LangSmith off."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from ..workloads import INSTRUCTIONS, MAX_STEPS
from . import create_http_client

_CONFIG = {"recursion_limit": 2 * MAX_STEPS}


class Client:
    def __init__(self, url, tools, is_warm):
        transport = create_http_client(is_warm)
        model = ChatOpenAI(model="scripted", base_url=url, api_key="unused", http_async_client=transport)
        self.close = model.root_async_client.close
        self.agent = create_agent(model, tools, system_prompt=INSTRUCTIONS)

    async def get_answer(self, prompt):
        return (await self.agent.ainvoke({"messages": [("user", prompt)]}, _CONFIG))["messages"][-1].content

    async def stream_answer(self, prompt):
        async for message, _ in self.agent.astream({"messages": [("user", prompt)]}, _CONFIG, stream_mode="messages"):
            if message.type != "tool" and message.content:
                yield message.content
