import json
import sys

from openai import OpenAI

prompt, mode = sys.argv[1:]
parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
function = {"name": "get_temperature", "description": "Get the temperature in a city.", "parameters": parameters}
items = [{"role": "user", "content": prompt}]
request = {"model": "local", "temperature": 0, "tools": [{"type": "function", **function}]}
responses = OpenAI().responses


def request_response():
    if mode == "whole":
        return responses.create(input=items, **request)
    with responses.stream(input=items, **request) as stream:
        return stream.get_final_response()


output = request_response().output
items += output
for item in output:
    if item.type == "function_call":
        print("called with", json.loads(item.arguments)["city"])
        items.append({"type": "function_call_output", "call_id": item.call_id, "output": "17 degrees"})
print(request_response().output_text)
