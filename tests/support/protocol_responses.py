"""Builders of Responses and Anthropic response bodies, and of the equivalent event streams."""

import json

from tests.support.provider_mocks import build_sse_response


def split_in_half(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def build_reasoning_item(number="1"):
    summary = [{"type": "summary_text", "text": "Let me see."}]
    return {"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": f"sealed-{number}"}


def build_call_item(name, arguments, number="1a", **extra):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    ids = {"id": f"fc_{number}", "call_id": f"call_{number}"}
    return {"type": "function_call", **ids, "name": name, "arguments": text, "status": "completed"} | extra


def build_message_item(text, number="1m", phase="final_answer"):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    ids = {"id": f"msg_{number}", "role": "assistant"}
    return {"type": "message", **ids, "status": "completed", "phase": phase, "content": content}


def build_responses_body(*output, **extra):
    usage = {
        "input_tokens": 10,
        "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 0},
        "output_tokens": 5,
        "output_tokens_details": {"reasoning_tokens": 2},
        "total_tokens": 15,
    }
    metadata = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": "completed"}
    settings = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return metadata | settings | {"output": list(output), "usage": usage} | extra


def build_responses_events(body):
    events = [{"type": "response.created", "response": body | {"output": [], "status": "in_progress"}}]
    for index, item in enumerate(body["output"]):
        if item["type"] == "function_call":
            start = {"arguments": ""}
            event_name = "function_call_arguments"
            text = item["arguments"]
            indexes = {}
        elif item["type"] == "reasoning":
            start = {"summary": [], "encrypted_content": "se"}
            event_name = "reasoning_summary_text"
            text = item["summary"][0]["text"]
            indexes = {"summary_index": 0}
        else:
            part = item["content"][0]
            start = {"content": []}
            event_name = part["type"]
            text = part.get("text") or part["refusal"]
            indexes = {"content_index": 0, "logprobs": []}
        location = {"output_index": index, "item_id": item["id"], **indexes}
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | start})
        events += [
            {"type": f"response.{event_name}.delta", "delta": fragment, **location} for fragment in split_in_half(text)
        ]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{body['status']}", "response": body})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def build_thinking_block(signature="signed-1", text="Let me see."):
    return {"type": "thinking", "thinking": text, "signature": signature}


def build_tool_use_block(name, arguments, id="toolu_1"):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def build_anthropic_body(*content, stop=None, **extra):
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    stop = stop or ("tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn")
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 1, "cache_read_input_tokens": 4, "output_tokens": 5}
    metadata = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    return metadata | {"content": blocks, "stop_reason": stop, "usage": usage} | extra


def build_anthropic_events(body):
    start = body | {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(body["content"]):
        fields = [key for key in ("text", "thinking", "signature") if key in block]
        deltas = [{"type": f"{key}_delta", key: fragment} for key in fields for fragment in split_in_half(block[key])]
        empty = dict.fromkeys(fields, "")
        if block["type"] == "tool_use":
            fragments = split_in_half(json.dumps(block["input"])) if block["input"] else [""]
            deltas = [{"type": "input_json_delta", "partial_json": fragment} for fragment in fragments]
            empty = {"input": {}}
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop_fields = {"stop_reason": body["stop_reason"], "stop_details": body.get("stop_details")}
    return [
        *events,
        {"type": "message_delta", "delta": stop_fields, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def create_responder(body):
    """Return a function of the request body that serves `body`, streamed if the request sets `stream`."""
    events = build_responses_events if "output" in body else build_anthropic_events
    return lambda request: build_sse_response(events(body)) if request.get("stream") else body
