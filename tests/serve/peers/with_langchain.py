import sys

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

prompt, mode = sys.argv[1:]


def get_temperature(city: str) -> str:
    """Get the temperature in a city."""
    print("called with", city)
    return "17 degrees"


agent = create_agent(ChatOpenAI(model="local", temperature=0, streaming=mode == "streamed"), [get_temperature])
print(agent.invoke({"messages": [{"role": "user", "content": prompt}]})["messages"][-1].text)
