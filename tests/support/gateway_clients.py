"""The official client of each gateway protocol, behind one interface. Each validates all that it receives."""

import json
from dataclasses import dataclass

import anthropic
import openai
from anthropic.types import ErrorResponse, Message, RawMessageStreamEvent
from openai.types import ErrorObject
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

ORDERS_SCHEMA = {"type": "object", "properties": {"user": {"type": "string"}}, "required": ["user"]}
USER_MESSAGE = {"role": "user", "content": "Go."}


@dataclass
class ClientReply:
    text: str
    calls: list  # of (name, arguments)
    original: object  # the SDK's object


class ProtocolClient:
    """Subclasses define the protocol's path, types and request fields."""

    history_field = "messages"

    def __init__(self, server):
        self.server = server
        self._last_body = b""

    def build_body(self, **fields):
        return {"model": "any", self.history_field: [USER_MESSAGE], **self.default_fields, **fields}

    def post_request(self, headers=None, **fields):
        """Send a request without the SDK, and validate the response if it succeeds."""
        response = self.server.send_request(self.path, self.build_body(**fields), headers)
        if response.status == 200:
            self._validate_body(response.text)
        return response

    def request_reply(self, stream, history=(USER_MESSAGE,), **fields):
        """Return the reply as the SDK assembles it."""
        reply = self._call_sdk(stream, self.build_body(**{self.history_field: list(history)}, **fields))
        self._validate_body(self._last_body.decode())
        return reply

    def _create_http_client(self, sdk):
        # Loading certificates takes longer than a test.
        return sdk.DefaultHttpxClient(verify=False, event_hooks={"response": [self._record_body]})

    def _record_body(self, response):
        self._last_body = response.read()

    def _validate_body(self, text):
        if text.startswith("{"):
            self.response_type.model_validate_json(text, strict=True)
            return
        for event in text.removesuffix("data: [DONE]\n\n").split("\n\n")[:-1]:
            fields = dict(line.split(": ", 1) for line in event.splitlines())
            parsed = self.event_adapter.validate_json(fields["data"], strict=True)
            assert fields.get("event") == getattr(parsed, "type", None)


class OpenAIClient(ProtocolClient):
    default_fields = frozendict()
    api_error = openai.APIError

    def __init__(self, server):
        super().__init__(server)
        http_client = self._create_http_client(openai)
        self.sdk = openai.OpenAI(
            base_url=f"{server.origin}/v1", api_key=server.key, max_retries=0, http_client=http_client
        )

    def parse_error(self, response):
        assert response.json.keys() == {"error"}
        return ErrorObject.model_validate(response.json["error"])


class ChatClient(OpenAIClient):
    path = "/v1/chat/completions"
    response_type = ChatCompletion
    event_adapter = TypeAdapter(ChatCompletionChunk)
    tools = ({"type": "function", "function": {"name": "get_orders", "parameters": ORDERS_SCHEMA}},)
    forced_choice = frozendict(tool_choice={"type": "function", "function": {"name": "get_orders"}})
    single_call_choice = frozendict(parallel_tool_calls=False)

    def build_follow_up(self, reply, content):
        """Return `reply` as history, with `content` as the result of each call."""
        calls = [call.model_dump(include={"id", "type", "function"}) for call in reply.original.tool_calls]
        results = [{"role": "tool", "tool_call_id": call["id"], "content": content} for call in calls]
        return [{"role": "assistant", "content": reply.text, "tool_calls": calls}, *results]

    def _call_sdk(self, stream, body):
        if stream:
            with self.sdk.chat.completions.stream(**body) as events:
                completion = events.get_final_completion()
        else:
            completion = self.sdk.chat.completions.create(**body)
        message = completion.choices[0].message
        calls = [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()]
        return ClientReply(message.content or "", calls, message)


class ResponsesClient(OpenAIClient):
    path = "/v1/responses"
    history_field = "input"
    response_type = Response
    event_adapter = TypeAdapter(ResponseStreamEvent)
    tools = ({"type": "function", "name": "get_orders", "parameters": ORDERS_SCHEMA},)
    forced_choice = frozendict(tool_choice={"type": "function", "name": "get_orders"})
    single_call_choice = frozendict(parallel_tool_calls=False)

    def build_follow_up(self, reply, content):
        call_ids = [item.call_id for item in reply.original.output if item.type == "function_call"]
        results = [{"type": "function_call_output", "call_id": call_id, "output": content} for call_id in call_ids]
        return [*reply.original.output, *results]

    def _call_sdk(self, stream, body):
        if stream:
            with self.sdk.responses.stream(**body) as events:
                response = list(events)[-1].response
        else:
            response = self.sdk.responses.create(**body)
        calls = [(item.name, json.loads(item.arguments)) for item in response.output if item.type == "function_call"]
        return ClientReply(response.output_text, calls, response)


class AnthropicClient(ProtocolClient):
    path = "/v1/messages"
    default_fields = frozendict(max_tokens=100)
    api_error = anthropic.APIError
    response_type = Message
    event_adapter = TypeAdapter(RawMessageStreamEvent)
    tools = ({"name": "get_orders", "input_schema": ORDERS_SCHEMA},)
    forced_choice = frozendict(tool_choice={"type": "tool", "name": "get_orders"})
    single_call_choice = frozendict(tool_choice={"type": "auto", "disable_parallel_tool_use": True})

    def __init__(self, server):
        super().__init__(server)
        http_client = self._create_http_client(anthropic)
        self.sdk = anthropic.Anthropic(
            base_url=server.origin, api_key=server.key, max_retries=0, http_client=http_client
        )

    def parse_error(self, response):
        return ErrorResponse.model_validate(response.json).error

    def build_follow_up(self, reply, content):
        call_ids = [block.id for block in reply.original.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call_id, "content": content} for call_id in call_ids]
        return [{"role": "assistant", "content": reply.original.content}, {"role": "user", "content": results}]

    def _call_sdk(self, stream, body):
        if stream:
            with self.sdk.messages.stream(**body) as events:
                message = events.get_final_message()
        else:
            message = self.sdk.messages.create(**body)
        text = "".join(block.text for block in message.content if block.type == "text")
        calls = [(block.name, block.input) for block in message.content if block.type == "tool_use"]
        return ClientReply(text, calls, message)


CLIENT_CLASSES = (ChatClient, ResponsesClient, AnthropicClient)
