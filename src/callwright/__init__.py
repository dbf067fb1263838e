"""Typed functions in, any language model, a correct answer out."""

# The imports are lazy, so that the command line starts without the HTTP stack.
lazy from . import errors as errors
lazy from . import events as events
lazy from .agent import Agent
lazy from .conversation import Conversation
lazy from .errors import CallwrightError, ToolError
lazy from .files import File
lazy from .messages import Message
lazy from .models.model import Model
lazy from .results import CallRecord, Result
lazy from .serialization.openai_format import from_openai, to_openai
lazy from .tools.context import Context, Sourced
lazy from .tools.tool import Tool, tool

__all__ = [
    "Agent",
    "CallRecord",
    "CallwrightError",
    "Context",
    "Conversation",
    "File",
    "Message",
    "Model",
    "Result",
    "Sourced",
    "Tool",
    "ToolError",
    "from_openai",
    "to_openai",
    "tool",
]
