"""The scripted server of `benchmarks.wide`: the scripts of `benchmarks.peers`, in each protocol and text dialect."""

import asyncio
import functools
import json

import msgspec

from callwright.dialects import PastCall, get_dialect

from . import server
from .loopback import build_json_reply, build_stream_reply, run_server
from .server import extract_text, get_script, split_into_deltas

_USAGE = {"input_tokens": 100, "output_tokens": 20}


def handle_request(path, data):
    """A path that begins with /dialect/NAME is answered in that dialect. These scripts have one call in a step."""
    if path.startswith("/dialect/"):
        reply_format = get_dialect(path.split("/")[2])
    elif path.endswith("/chat/completions"):
        return server.handle_request(path, data)
    elif path.endswith("/responses"):
        reply_format = _build_responses_reply
    else:
        reply_format = _build_anthropic_reply
    body = msgspec.json.decode(data)
    messages = body.get("messages") or body["input"]
    prompt = extract_text(next(message for message in messages if message.get("role") == "user")["content"])
    prompt = " ".join(prompt.split()[-2:])  # a dialect may put its tools before the user's text
    step = sum(message.get("role") == "assistant" or message.get("type") == "function_call" for message in messages)
    if step and repr(get_script(prompt).steps[step - 1][0].result)[1:-1] not in str(messages[-1]):
        raise ValueError(f"Wrong result for {prompt!r}: {messages[-1]!s:.300}")
    return _get_reply(reply_format, prompt, step, bool(body.get("stream")))


@functools.cache
def _get_reply(reply_format, prompt, step, stream):
    """`reply_format` is a dialect, or the callable that builds a protocol's reply."""
    script = get_script(prompt)
    if step >= len(script.steps):
        if callable(reply_format):
            return reply_format(script.answer, None, step, stream)
        return server.build_chat_reply(script.answer, [], stream)
    call = script.steps[step][0]
    if callable(reply_format):
        return reply_format(split_into_deltas(json.dumps(call.arguments)), call.name, step, stream)
    text = reply_format.write([PastCall(call.name, call.arguments)])
    return server.build_chat_reply(split_into_deltas(text), [], stream)


def _encode_event(event_type, **fields):
    return f"event: {event_type}\ndata: {json.dumps({'type': event_type, **fields})}"


def _build_responses_reply(deltas, tool_name, step, stream):
    text = "".join(deltas)
    if tool_name:
        empty = {
            "type": "function_call",
            "id": f"fc_{step}",
            "call_id": f"c_{step}",
            "name": tool_name,
            "arguments": "",
        }
        item = {**empty, "arguments": text}
        event_type = "function_call_arguments"
    else:
        empty = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        item = {**empty, "content": [{"type": "output_text", "text": text, "annotations": []}]}
        event_type = "output_text"
    response = {"id": "resp_1", "object": "response", "status": "completed", "output": [item], "usage": _USAGE}
    events = [
        _encode_event("response.created", response={**response, "status": "in_progress", "output": [], "usage": None}),
        _encode_event("response.output_item.added", output_index=0, item=empty),
        *(
            _encode_event(f"response.{event_type}.delta", item_id=item["id"], output_index=0, delta=delta)
            for delta in deltas
        ),
        _encode_event("response.output_item.done", output_index=0, item=item),
        _encode_event("response.completed", response=response),
    ]
    if stream:
        return build_stream_reply(events)
    return build_json_reply(response)


def _build_anthropic_reply(deltas, tool_name, step, stream):
    text = "".join(deltas)
    if tool_name:
        empty = {"type": "tool_use", "id": f"toolu_{step}", "name": tool_name, "input": {}}
        block = {**empty, "input": json.loads(text)}
        delta_type = "input_json_delta"
        field = "partial_json"
        stop_reason = "tool_use"
    else:
        empty = {"type": "text", "text": ""}
        block = {**empty, "text": text}
        delta_type = "text_delta"
        field = "text"
        stop_reason = "end_turn"
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": _USAGE}
    events = [
        _encode_event("message_start", message=message),
        _encode_event("content_block_start", index=0, content_block=empty),
        *(_encode_event("content_block_delta", index=0, delta={"type": delta_type, field: delta}) for delta in deltas),
        _encode_event("content_block_stop", index=0),
        _encode_event("message_delta", delta={"stop_reason": stop_reason}, usage=_USAGE),
        _encode_event("message_stop"),
    ]
    if stream:
        return build_stream_reply(events)
    return build_json_reply({**message, "content": [block], "stop_reason": stop_reason})


if __name__ == "__main__":
    asyncio.run(run_server(handle_request))
