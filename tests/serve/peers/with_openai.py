import json
import sys

from openai import OpenAI

prompt, mode = sys.argv[1:]
parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
function = {"name": "get_temperature", "description": "Get the temperature in a city.", "parameters": parameters}
messages = [{"role": "user", "content": prompt}]
request = {"model": "local", "temperature": 0, "tools": [{"type": "function", "function": function}]}
completions = OpenAI().chat.completions


def request_message():
    if mode == "whole":
        return completions.create(messages=messages, **request).choices[0].message
    with completions.stream(messages=messages, **request) as stream:
        return stream.get_final_completion().choices[0].message


messages.append(request_message())
for call in messages[-1].tool_calls:
    print("called with", json.loads(call.function.arguments)["city"])
    messages.append({"role": "tool", "tool_call_id": call.id, "content": "17 degrees"})
print(request_message().content)
