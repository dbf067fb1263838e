"""Parse a stream without a server, for the property tests and the fuzz target."""

from itertools import pairwise

from callwright import Tool
from callwright.errors import ModelError
from callwright.events import TextDelta
from callwright.http.sse import SSEDecoder
from callwright.models.protocols.registry import get_protocol
from callwright.models.response_builder import ResponseBuilder
from callwright.models.types import ModelRequest, StreamCallbacks
from tests.support.wire_cases import TOOLS

_ALIASED_TOOL = {"name": "search", "parameters": {"properties": {"$filter": {"items": {"$ref": "#"}}}}}
_SPECS = [Tool.from_schema(definition).spec for definition in (*TOOLS, _ALIASED_TOOL)]
_SPECS_BY_NAME = {spec.name: spec for spec in _SPECS}


def decode_events(chunks, decode_common_event=None):
    """Return the events in `chunks`, and whether the stream sent `[DONE]`."""
    decoder = SSEDecoder(decode_common_event)
    events = [event for chunk in [*filter(None, chunks), b""] for event in decoder.feed(chunk)]
    return events, decoder.is_done


def parse_stream(api, chunks, use_fast_path=True):
    """Return the response and the emitted text, or the exception's type and "".

    `Model` reports the four built-in exceptions that are caught here as a ReplyError.
    """
    emitted_events = []
    request = ModelRequest("", [], specs_by_name=_SPECS_BY_NAME)
    callbacks = StreamCallbacks(emitted_events.append, on_call_ready=lambda call: None)
    builder = ResponseBuilder(request, callbacks, find_calls=True, prompted=False)
    parser = get_protocol(api).encoder_class.parser_class(builder)
    try:
        events, is_done = decode_events(chunks, parser.decode_common_event if use_fast_path else None)
        for event in events:
            parser.parse_event(event)
        if is_done:
            builder.mark_complete()
        parser.close()
    except (ModelError, ValueError, TypeError, AttributeError, LookupError) as error:
        return type(error), ""
    try:
        response = builder.build_response()
    except ModelError as error:
        return type(error), ""
    return response, "".join(event.text for event in emitted_events if type(event) is TextDelta)


def summarize_outcome(outcome):
    """Return the result of `parse_stream` without the call ids, some of which are random."""
    response, emitted_text = outcome
    if isinstance(response, type):
        return response
    calls = [(call.name, call.arguments, call.fault) for call in response.message.calls]
    return response.message.text, emitted_text, calls, response.finish_reason, response.usage


def split_at_offsets(data, offsets):
    boundaries = [0, *sorted(offset % (len(data) + 1) for offset in offsets), len(data)]
    return [data[start:end] for start, end in pairwise(boundaries)]
