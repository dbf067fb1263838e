"""The scripted Chat Completions server. It rejects a request whose tools or tool results are not the script's."""

import asyncio
import functools
import json

import msgspec

from . import scripts
from .loopback import build_json_reply, build_stream_reply, run_server

_ENVELOPE = {"id": "chatcmpl-1", "created": 1_700_000_000, "model": "scripted"}
_USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}

get_script = functools.cache(scripts.build_script)


def extract_text(content):
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content)


def handle_request(path, data):
    body = msgspec.json.decode(data)
    messages = body["messages"]
    turn_index = max(index for index, message in enumerate(messages) if message["role"] == "user")
    prompt = extract_text(messages[turn_index]["content"])
    step = sum(message["role"] == "assistant" for message in messages[turn_index:])
    tool_messages = [message for message in messages[turn_index:] if message["role"] == "tool"]
    results = [(message["tool_call_id"], extract_text(message["content"])) for message in tool_messages]
    if sorted(results) != _get_expected_results(prompt, turn_index, step):
        raise ValueError(f"Wrong results at step {step} of {prompt!r}. The last: {str(results[-1:])[:300]}")
    if len(body.get("tools", ())) < get_script(prompt).min_tool_count:
        raise ValueError(f"Step {step} of {prompt!r} offers too few functions.")
    return _get_reply(prompt, turn_index, step, bool(body.get("stream")))


@functools.cache
def _get_expected_results(prompt, turn_index, step):
    steps = enumerate(get_script(prompt).steps[:step])
    return sorted(
        (f"call_{turn_index}_{number}_{index}", call.result)
        for number, calls in steps
        for index, call in enumerate(calls)
    )


@functools.cache
def _get_reply(prompt, turn_index, step, stream):
    script = get_script(prompt)
    deltas = script.answer
    calls = []
    if step < len(script.steps):
        deltas = ()
        for index, call in enumerate(script.steps[step]):
            calls.append((f"call_{turn_index}_{step}_{index}", call.name, json.dumps(call.arguments)))
    reply = build_chat_reply(deltas, calls, stream, script.text_delay, script.call_delay)
    if script.delay:
        reply.insert(0, script.delay)
    return reply


def split_into_deltas(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def build_chat_reply(deltas, calls, stream, text_delay=0, call_delay=0):
    """Text deltas, then calls as (id, name, arguments)."""
    finish_reason = "tool_calls" if calls else "stop"
    if stream:
        return build_stream_reply(_iter_events(deltas, calls, finish_reason, text_delay, call_delay))
    message = {"role": "assistant", "content": "".join(deltas) or None}
    if calls:
        message["tool_calls"] = [_format_call(*call) for call in calls]
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return build_json_reply({**_ENVELOPE, "object": "chat.completion", "choices": [choice], "usage": _USAGE})


def _format_call(id, name, arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _iter_events(deltas, calls, finish_reason, text_delay, call_delay):
    yield _encode_delta({"role": "assistant", "content": ""})
    for text in deltas:
        yield _encode_delta({"content": text})
        yield text_delay
    for index, (id, name, arguments) in enumerate(calls):
        yield _encode_delta({"tool_calls": [{"index": index, **_format_call(id, name, "")}]})
        for fragment in split_into_deltas(arguments):
            yield _encode_delta({"tool_calls": [{"index": index, "function": {"arguments": fragment}}]})
        yield call_delay
    yield _encode_delta({}, finish_reason)
    yield _encode_chunk(choices=[], usage=_USAGE)
    yield "data: [DONE]"


def _encode_delta(delta, finish_reason=None):
    return _encode_chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])


def _encode_chunk(**fields):
    return "data: " + msgspec.json.encode({**_ENVELOPE, "object": "chat.completion.chunk", **fields}).decode()


if __name__ == "__main__":
    asyncio.run(run_server(handle_request))
