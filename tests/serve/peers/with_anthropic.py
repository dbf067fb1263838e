import sys

from anthropic import Anthropic

prompt, mode = sys.argv[1:]
schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
tool = {"name": "get_temperature", "description": "Get the temperature in a city.", "input_schema": schema}
messages = [{"role": "user", "content": prompt}]
request = {"model": "local", "max_tokens": 256, "tools": [tool], "extra_body": {"temperature": 0}}
client = Anthropic()


def request_content():
    if mode == "whole":
        return client.messages.create(messages=messages, **request).content
    with client.messages.stream(messages=messages, **request) as stream:
        return stream.get_final_message().content


content = request_content()
results = []
for block in content:
    if block.type == "tool_use":
        print("called with", block.input["city"])
        results.append({"type": "tool_result", "tool_use_id": block.id, "content": "17 degrees"})
messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]
print(request_content()[0].text)
