"""The outcomes, calls and formatters that the variants share."""

import json

ANSWER = "the text is the answer, byte for byte"
FEEDBACK = "nothing runs, and the model is asked again"
NO_EXECUTION = "nothing runs"

ADA = ("get_orders", {"user": "ada"})
BO = ("get_orders", {"user": "bo"})
TEA = ("place_order", {"user": "ada", "products": ["tea", "jam"]})
GOLD = ("calculate_bucks", {"tier": "gold", "points": 1200})
SHIP = ("ship", {"order_id": 41, "address": {"street": "1 Example Way", "zip": "00501"}})
TIME = ("get_time", {})
SEVEN = ("get_user_info", {"user_id": 7})


def build_note_call(body, title="T", **more):
    return "write_note", {"title": title, "body": body, **more}


def build_search_call(query):
    return "brave_search", {"query": query}


def format_arguments(call):
    return json.dumps(call[1], ensure_ascii=False)


def format_json(call, key="arguments"):
    return json.dumps({"name": call[0], key: call[1]}, ensure_ascii=False)


def format_hermes(call):
    return f"<tool_call>\n{format_json(call)}\n</tool_call>"


def format_function_tag(call):
    return f"<function={call[0]}>{format_arguments(call)}</function>"


def format_xml(name, **values):
    inner = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items())
    return f"<function={name}>\n{inner}</function>"


def format_harmony(call, channel="commentary"):
    return f"<|channel|>{channel} to=functions.{call[0]} <|constrain|>json<|message|>{format_arguments(call)}<|call|>"


def format_deepseek(*calls):
    inner = "".join(f"<｜tool▁call▁begin｜>{c[0]}<｜tool▁sep｜>{format_arguments(c)}<｜tool▁call▁end｜>" for c in calls)
    return f"<｜tool▁calls▁begin｜>{inner}<｜tool▁calls▁end｜>"


def format_kimi(*calls):
    one = "<|tool_call_begin|>functions.{}:{}<|tool_call_argument_begin|>{}<|tool_call_end|>"
    inner = "".join(one.format(call[0], number, format_arguments(call)) for number, call in enumerate(calls))
    return f"<|tool_calls_section_begin|>{inner}<|tool_calls_section_end|>"


TAGGED_ORDER = format_hermes(TEA)
PYTHONIC = "place_order(user='ada', products=['tea', 'jam'])"


def split_text(text, size=5):
    return [text[start : start + size] for start in range(0, len(text), size)]
