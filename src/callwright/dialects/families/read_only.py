"""Dialects that are read but not prompted. Most differ from another dialect only in their markers."""

from collections.abc import Callable, Sequence

from ...serialization.arguments import serialize_with_spaces
from ..body_parser import parse_keyed_calls
from ..dialect import Dialect, PastCall
from ..element_tree import MINIMAX_PREFIX, parse_element_tree_call
from ..formatting import format_json_call, format_unquoted_value


def _create_writer(
    call_template: str, block_template: str = "{}", *, argument_template: str = "", separator: str = ""
) -> Callable[[Sequence[PastCall]], str]:
    """`call_template` may use {name}, {id}, {json} (the whole call) and {arguments}.

    The arguments are a JSON object, or else `argument_template` for each, with {key} and {value}.
    """

    def format_call(call: PastCall) -> str:
        arguments = serialize_with_spaces(call.arguments)
        if argument_template:
            arguments = "".join(
                argument_template.format(key=key, value=format_unquoted_value(value))
                for key, value in call.arguments.items()
            )
        return call_template.format(name=call.name, id=call.id, json=format_json_call(call), arguments=arguments)

    return lambda calls: block_template.format(separator.join(map(format_call, calls)))


def _add_minimax_prefix(template: str) -> str:
    return template.replace("<", f"{MINIMAX_PREFIX}<")


def _build_plamo_tokens(*names: str) -> tuple[str, ...]:
    return tuple(f"<|plamo:{name}:plamo|>" for name in names)


DIALECTS = (
    Dialect(
        "apertus",
        "Apertus: a JSON list of objects, each keyed by a tool's name",
        openers=("<|tools_prefix|>",),
        closers=("<|tools_suffix|>", "<|assistant_end|>"),
        reasoning=("<|inner_prefix|>", "<|inner_suffix|>"),
        calls_end_reasoning=True,
        read=parse_keyed_calls,
        stop=("<|assistant_end|>",),
        write=_create_writer('{{"{name}": {arguments}}}', "<|tools_prefix|>[{}]<|tools_suffix|>", separator=", "),
    ),
    Dialect(
        "command",
        "Cohere Command: a JSON list between action tokens, or after Action:",
        openers=("<|START_ACTION|>", "<|CHATBOT_TOKEN|>\nAction:", "<|CHATBOT_TOKEN|>Action:"),
        closers=("<|END_ACTION|>", "<|END_OF_TURN_TOKEN|>"),
        ignored_markers=("<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|START_TEXT|>", "<|END_TEXT|>"),
        reasoning=("<|START_THINKING|>", "<|END_THINKING|>"),
        turns={
            "user": "<|START_OF_TURN_TOKEN|><|USER_TOKEN|>{}<|END_OF_TURN_TOKEN|>",
            "assistant": "<|START_OF_TURN_TOKEN|><|CHATBOT_TOKEN|>{}<|END_OF_TURN_TOKEN|>",
        },
        stop=("<|END_OF_TURN_TOKEN|>",),
        write=_create_writer(
            '{{"tool_name": "{name}", "parameters": {arguments}}}', "<|START_ACTION|>[{}]<|END_ACTION|>", separator=", "
        ),
    ),
    Dialect(
        "gigachat",
        "GigaChat 3 and 3.1: a JSON object after a role or a token",
        openers=("<|function_call|>", "<|message_sep|>\n\nfunction call<|role_sep|>"),
        closers=("<|message_sep|>",),
        stop=("<|message_sep|>",),
        write=_create_writer("<|function_call|>{json}", "{}<|message_sep|>"),
    ),
    Dialect(
        "hunyuan",
        "Hunyuan 3 and 4: as GLM, with a separator after the name",
        openers=("<tool_calls:opensource>", "<tool_call:opensource>"),
        closers=("</tool_calls:opensource>", "</tool_call:opensource>", "<｜hy_eos:opensource｜>"),
        separators=("<tool_sep>", "<tool_sep:opensource>"),
        reasoning=("<think:opensource>", "</think:opensource>"),
        stop=("<｜hy_eos:opensource｜>",),
        write=_create_writer(
            "<tool_call>{name}<tool_sep>\n{arguments}</tool_call>\n",
            "<tool_calls>\n{}</tool_calls>",
            argument_template="<arg_key>{key}</arg_key>\n<arg_value>{value}</arg_value>\n",
        ),
    ),
    Dialect(
        "inkling",
        "Inkling: a message that is named after the tool and holds a JSON object",
        openers=("<|message_model|>", "<|content_invoke_tool_json|>"),
        closers=("<|end_message|>", "<|content_model_end_sampling|>"),
        ignored_markers=("<|message_model|><|content_text|>", "<|content_text|>", "<|end_message|>"),
        reasoning=("<|content_thinking|>", "<|end_message|>"),
        other_reasoning={"<|message_model|><|content_thinking|>": "<|end_message|>"},
        stop=("<|content_model_end_sampling|>",),
        write=_create_writer(
            '<|message_model|>{name}<|content_invoke_tool_json|>{{"name": "{name}", "args": {arguments}}}'
            "<|end_message|>"
        ),
    ),
    Dialect(
        "k2-horizon",
        "K2 Horizon: JSON, or keys and values as in GLM, in <ifm|tool_call> tags",
        openers=("<ifm|tool_calls>", "<ifm|tool_call>"),
        closers=("</ifm|tool_calls>", "</ifm|tool_call>", "<|ifm|im_end|>"),
        reasoning=("<ifm|think>", "</ifm|think>"),
        other_reasoning={f"<ifm|think_{speed}>": f"</ifm|think_{speed}>" for speed in ("fast", "faster")},
        stop=("<|ifm|im_end|>",),
        write=_create_writer("<ifm|tool_call>{json}</ifm|tool_call>\n", "<ifm|tool_calls>\n{}</ifm|tool_calls>"),
    ),
    Dialect(
        "longcat",
        "LongCat: a JSON object in <longcat_tool_call> tags",
        openers=("<longcat_tool_call>",),
        closers=("</longcat_tool_call>",),
        reasoning=("<longcat_think>", "</longcat_think>"),
        write=_create_writer("<longcat_tool_call>\n{json}\n</longcat_tool_call>", separator="\n"),
    ),
    Dialect(
        "minicpm",
        'MiniCPM 5: <function name="f"> with <param> elements',
        openers=("<function name=",),
        closers=("</function>",),
        write=_create_writer(
            '<function name="{name}">{arguments}</function>', argument_template='<param name="{key}">{value}</param>'
        ),
    ),
    Dialect(
        "minimax-m3",
        "MiniMax M3: nested elements that are named after the parameters",
        openers=(f"{MINIMAX_PREFIX}<tool_call>", f"{MINIMAX_PREFIX}<invoke name="),
        closers=(f"{MINIMAX_PREFIX}</tool_call>", f"{MINIMAX_PREFIX}</invoke>", "[e~["),
        inner_markers=(MINIMAX_PREFIX,),
        reasoning=("<mm:think>", "</mm:think>"),
        read=parse_element_tree_call,
        stop=("[e~[",),
        write=_create_writer(
            _add_minimax_prefix('<invoke name="{name}">{arguments}</invoke>\n'),
            _add_minimax_prefix("<tool_call>\n{}</tool_call>"),
            argument_template=_add_minimax_prefix("<{key}>{value}</{key}>"),
        ),
    ),
    Dialect(
        "muse",
        "Muse: <atem:invoke> elements in a message to the tool",
        openers=("<atem:function_calls>", "<atem:invoke name="),
        closers=("</atem:function_calls>", "</atem:invoke>", "<|eom|>", "<|eot|>"),
        ignored_markers=("<|start|>assistant to=user<|message|>",),
        reasoning=("<|start|>assistant to=self<|message|>", "<|eom|>"),
        write=_create_writer(
            '<atem:invoke name="{name}">\n{arguments}</atem:invoke>\n',
            "<atem:function_calls>\n{}</atem:function_calls>",
            argument_template='<atem:parameter name="{key}">{value}</atem:parameter>\n',
        ),
    ),
    Dialect(
        "olala",
        "Olala: <call> elements on a tools channel",
        openers=("<|channel_start|>tools<|content|>", "<toolcalls>"),
        closers=("</toolcalls>", "<|channel_end|>"),
        ignored_markers=("<|channel_start|>final<|content|>", "<|channel_end|>"),
        other_reasoning={"": "<|channel_end|><|channel_start|>final<|content|>"},
        write=_create_writer(
            '<call id="{id}"><name>{name}</name><arguments>{arguments}</arguments></call>', "<toolcalls>{}</toolcalls>"
        ),
    ),
    Dialect(
        "plamo",
        "PLaMo 3: a name and JSON arguments, each between tokens",
        openers=_build_plamo_tokens("begin_tool_requests", "begin_tool_request", "begin_tool_name"),
        closers=(*_build_plamo_tokens("end_tool_requests", "end_tool_request", "end_tool_arguments"), "<|plamo:tag|>"),
        separators=(
            *_build_plamo_tokens("end_tool_name", "begin_tool_arguments"),
            "<|plamo:constrain|>",
            "<|plamo:msg|>",
        ),
        reasoning=("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
        stop=("<|plamo:tag|>",),
        write=_create_writer(
            "<|plamo:begin_tool_request:plamo|><|plamo:begin_tool_name:plamo|>{name}<|plamo:end_tool_name:plamo|>"
            "<|plamo:begin_tool_arguments:plamo|><|plamo:constrain|>json<|plamo:msg|>{arguments}"
            "<|plamo:end_tool_arguments:plamo|><|plamo:end_tool_request:plamo|>",
            "<|plamo:begin_tool_requests:plamo|>{}<|plamo:end_tool_requests:plamo|>",
        ),
    ),
    Dialect(
        "solar",
        "Solar Open: an id, a name and JSON arguments, each after a token",
        openers=("<|tool_call:begin|>", "<|tool_call:name|>"),
        closers=("<|tool_call:end|>", "<|calls|>", "<|end|>"),
        separators=("<|tool_call:args|>",),
        ignored_markers=("<|begin|>assistant", "<|content|>"),
        reasoning=("<|think|>", "<|end|>"),
        stop=("<|calls|>",),
        write=_create_writer(
            "<|tool_call:begin|>{id}<|tool_call:name|>{name}<|tool_call:args|>{arguments}<|tool_call:end|>",
            "<|tool_calls|>{}",
        ),
    ),
    Dialect(
        "step3",
        "Step 3: <steptml:invoke> elements between call tokens",
        openers=("<｜tool_calls_begin｜>", "<｜tool_call_begin｜>", "<steptml:invoke name="),
        closers=("<｜tool_calls_end｜>", "<｜tool_call_end｜>", "</steptml:invoke>"),
        separators=("<｜tool_sep｜>",),
        write=_create_writer(
            '<｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name="{name}">{arguments}</steptml:invoke>'
            "<｜tool_call_end｜>",
            "<｜tool_calls_begin｜>{}<｜tool_calls_end｜>",
            argument_template='<steptml:parameter name="{key}">{value}</steptml:parameter>',
        ),
    ),
)
