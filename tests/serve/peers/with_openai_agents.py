import asyncio
import sys

from agents import Agent, ModelSettings, Runner, function_tool, set_tracing_disabled

prompt, mode = sys.argv[1:]
set_tracing_disabled(True)


@function_tool
def get_temperature(city: str) -> str:
    """Get the temperature in a city."""
    print("called with", city)
    return "17 degrees"


async def run_agent():
    agent = Agent("weather", model="local", model_settings=ModelSettings(temperature=0), tools=[get_temperature])
    if mode == "whole":
        return await Runner.run(agent, prompt)
    result = Runner.run_streamed(agent, prompt)
    async for _ in result.stream_events():
        pass
    return result


print(asyncio.run(run_agent()).final_output)
