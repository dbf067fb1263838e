"""DeepSeek: call tokens up to V3.1, and DSML elements after. "｜" is U+FF5C and "▁" is U+2581."""

from collections.abc import Sequence
from functools import partial

from ...messages import ToolSpec
from ...serialization.arguments import serialize_with_spaces
from ..dialect import Dialect, PastCall
from ..formatting import format_tools, format_unquoted_value
from .chatml import HERMES


def _write_deepseek(calls: Sequence[PastCall]) -> str:
    blocks = (
        f"<｜tool▁call▁begin｜>{call.name}<｜tool▁sep｜>{serialize_with_spaces(call.arguments)}<｜tool▁call▁end｜>"
        for call in calls
    )
    return f"<｜tool▁calls▁begin｜>{''.join(blocks)}<｜tool▁calls▁end｜>"


def write_invoke(calls: Sequence[PastCall], namespace: str = "") -> str:
    lines = [f"<{namespace}function_calls>"]
    for call in calls:
        lines.append(f'<{namespace}invoke name="{call.name}">')
        for key, value in call.arguments.items():
            attribute = f' string="{serialize_with_spaces(isinstance(value, str))}"' if namespace else ""
            lines.append(
                f'<{namespace}parameter name="{key}"{attribute}>{format_unquoted_value(value)}</{namespace}parameter>'
            )
        lines.append(f"</{namespace}invoke>")
    return "\n".join([*lines, f"</{namespace}function_calls>"])


def _declare_dsml(tools: Sequence[ToolSpec]) -> str:
    example = write_invoke([PastCall("function_name", {"text": "value", "count": 1})], "｜DSML｜")
    declarations = "\n".join(format_tools(tools, serialize_with_spaces))
    return (
        f"## Tools\n\nTo call functions, reply with a block in this form, and no other text:\n{example}\n\n"
        'Write a string as it is, with string="true", and any other value as JSON, with string="false".\n\n'
        f"<functions>\n{declarations}\n</functions>"
    )


_DSML_TAGS = ("function_calls>", "tool_calls>", " calls>")
_DEEPSEEK = Dialect(
    "deepseek",
    "DeepSeek V3, R1 and V3.1",
    openers=("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>"),
    closers=("<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>", "<｜end▁of▁sentence｜>"),
    inner_markers=("<｜tool▁sep｜>",),
    write=_write_deepseek,
    result="<｜tool▁output▁begin｜>{text}<｜tool▁output▁end｜>",
)
_DSML = Dialect(
    "deepseek-dsml",
    "DeepSeek V3.2 and later: DSML elements (prompted in the form of V3.2)",
    openers=tuple(f"<｜DSML｜{tag}" for tag in (*_DSML_TAGS, "invoke name=", " invoke name=")),
    closers=tuple(f"</｜DSML｜{tag}" for tag in (*_DSML_TAGS, "invoke>", " invoke>")),
    reasoning=HERMES.reasoning,
    write=partial(write_invoke, namespace="｜DSML｜"),
    declare=_declare_dsml,
    result="<result>{text}</result>",
    turns={
        "system": "{}",
        "user": "<｜User｜>{}",
        "assistant": "<｜Assistant｜></think>{}<｜end▁of▁sentence｜>",
        "tool": "\n\n<function_results>\n{}\n</function_results>",
        "resumed": "\n\n</think>{}",
    },
    bos="<｜begin▁of▁sentence｜>",
    stop=("<｜end▁of▁sentence｜>",),
)

# Openers and closers as models misspell them, with other bars and underscores.
_MISSPELLED_NAMESPACES = ("|DSML|", "｜｜DSML｜｜")
MISSPELLED_MARKERS = {
    **{
        f"<|tool{separator}{word}{separator}begin|>": f"<|tool{separator}{word}{separator}end|>"
        for word in ("calls", "call")
        for separator in "▁_"
    },
    **{f"<{namespace}{tag}": f"</{namespace}{tag}" for namespace in _MISSPELLED_NAMESPACES for tag in _DSML_TAGS},
    **{f"<{namespace}invoke name=": f"</{namespace}invoke>" for namespace in _MISSPELLED_NAMESPACES},
}

DIALECTS = (_DEEPSEEK, _DSML)
