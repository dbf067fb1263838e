import sys

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel

prompt, mode = sys.argv[1:]
agent = Agent(OpenAIChatModel("local"), instructions="Be brief.", model_settings={"temperature": 0})


@agent.tool_plain
def get_temperature(city: str) -> str:
    """Get the temperature in a city."""
    print("called with", city)
    return "17 degrees"


if mode == "whole":
    print(agent.run_sync(prompt).output)
else:
    print(agent.run_stream_sync(prompt).get_output())
