"""An agent's tools under the names that models use, and the shortlist for when there are too many."""

import copy
import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, Concatenate, Protocol

from ..errors import ConfigError
from ..messages import ToolSpec
from .coercion import parse_candidates
from .context import Context
from .ranking import ToolIndex
from .tool import Tool

AnyTool = Tool[..., Any]


class PlainFunction(Protocol):
    """Matches a function or a method but no `Tool`, so that type checkers still infer `Data` from the tools."""

    @property
    def __name__(self) -> str: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...


type ToolFor[Data] = (
    Tool[..., Any, Data] | Callable[Concatenate[Context[Data], ...], Any] | PlainFunction | partial[Any]
)

SEARCH_TOOL_NAME = "search_more_tools"
DISPATCH_TOOL_NAME = "use_found_tool"
_SEARCH_RESULT_COUNT = 8
_MIN_SHORTLIST_LENGTH = 3  # the two runtime tools and one of the agent's
_SEARCH_SPEC = ToolSpec(
    SEARCH_TOOL_NAME,
    "Find more tools by keywords, when none of those listed fits the request.",
    {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
    is_write=False,
)
_DISPATCH_SPEC = ToolSpec(
    DISPATCH_TOOL_NAME,
    f"Call a tool that {SEARCH_TOOL_NAME} found.",
    {
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
        "required": ["name", "arguments"],
    },
    is_write=False,
)


class LiveToolList(list[AnyTool]):
    """A list that its owner updates, such as an MCP server's. An agent follows it from turn to turn."""


class RemoteTool(Tool[..., Any]):
    server_instructions = ""  # untrusted text for the model, and never a source of values


class ToolRegistry:
    """Immutable once built, so concurrent runs can share it."""

    def __init__(self, tools: Iterable[Callable[..., Any] | LiveToolList]) -> None:
        if callable(tools) or tools is None:
            raise ConfigError("tools must be a list: tools=[function].")
        self.entries: list[AnyTool | LiveToolList] = []  # as given, so that a rebuilt registry follows the same lists
        self.tools: list[AnyTool] = []
        self._snapshots: list[tuple[LiveToolList, list[AnyTool]]] = []
        for entry in [tools] if isinstance(tools, LiveToolList) else tools:
            self._add_entry(entry if isinstance(entry, (Tool, LiveToolList)) else Tool(entry))
        self.tools_by_name: dict[str, AnyTool] = {}
        for tool in self.tools:
            if tool.name in self.tools_by_name:
                raise ConfigError(f"Two tools are named {tool.name!r}. Rename one: tool(function, name=...).")
            self.tools_by_name[tool.name] = tool
        self.specs: list[ToolSpec] = [self._register_tool(tool).spec for tool in self.tools]
        self.has_reads = not all(tool.is_write for tool in self.tools)
        self.tools_without_handler = [tool.name for tool in self.tools if tool.function is None and not tool.external]
        self.has_delegates = any(tool.is_delegate for tool in self.tools)
        self.conditional_tools = [tool for tool in self.tools if tool.enabled is not True]
        self.specs_by_name = {name: tool.spec for name, tool in self.tools_by_name.items()}
        """Every name that a call may use, with the runtime tools if there are enough tools for a shortlist."""
        if len(self.tools) > _MIN_SHORTLIST_LENGTH:
            self.specs_by_name.setdefault(SEARCH_TOOL_NAME, _SEARCH_SPEC)
            self.specs_by_name.setdefault(DISPATCH_TOOL_NAME, _DISPATCH_SPEC)

    def _add_entry(self, entry: AnyTool | LiveToolList) -> None:
        self.entries.append(entry)
        if isinstance(entry, Tool):
            self.tools.append(entry)
            return
        snapshot = list(entry)
        self._snapshots.append((entry, snapshot))
        self.tools += snapshot

    def get_current(self) -> ToolRegistry:
        """This registry, or a new one if a `LiveToolList` has changed since it was built."""
        for live_list, snapshot in self._snapshots:
            if live_list != snapshot:
                return ToolRegistry(self.entries)
        return self

    @cached_property
    def server_instructions(self) -> str:
        texts = dict.fromkeys(tool.server_instructions for tool in self.tools if isinstance(tool, RemoteTool))
        return "\n\n".join(filter(None, texts))

    def _register_tool(self, tool: AnyTool) -> AnyTool:
        """Accept the tool under its sanitized name too, numbered if another tool has that name."""
        if tool.signature.needs_instance and not inspect.ismethod(tool.function):
            raise ConfigError(f"Tool {tool.name!r} has the parameter 'self'. Take it from an instance.")
        name = tool.spec.name
        suffix = 1
        while self.tools_by_name.get(name, tool) is not tool:
            suffix += 1
            name = f"{tool.spec.name[:60]}_{suffix}"
        if suffix > 1:
            tool = copy.copy(tool)
            tool.spec = copy.replace(tool.spec, name=name)
        self.tools_by_name[name] = self.tools_by_name[tool.name] = tool
        return tool

    @cached_property
    def exclude_tools(self) -> Callable[[frozenset[str]], ToolRegistry]:
        return lru_cache(maxsize=32)(self._exclude_tools)

    def _exclude_tools(self, names: frozenset[str]) -> ToolRegistry:
        """A registry without these tools. It is memoised, so that steps with equal tools share their encoding."""
        return ToolRegistry(self.tools_by_name[tool.name] for tool in self.tools if tool.name not in names)

    def find_tool(self, name: str) -> AnyTool | None:
        """The tool with this declared or sanitized name, or the runtime's search tool."""
        if self.specs_by_name.get(name) is _SEARCH_SPEC:
            return self._search_tool
        return self.tools_by_name.get(name)

    def rank_tools(self, query: str, count: int) -> Sequence[ToolSpec]:
        """The `count` tools that best match `query`."""
        if len(self.specs) <= count:
            return self.specs
        return self._index.rank_specs(query)[:count]

    def select_tools(self, query: str, count: int) -> Sequence[ToolSpec]:
        """The best `count` tools for a request, after two runtime tools that find and call the rest.

        What a search finds arrives as a result, so the declared tools, and with them the prefix that
        servers cache, stay the same for the whole conversation.
        """
        return [_SEARCH_SPEC, _DISPATCH_SPEC, *self.rank_tools(query, count)]

    def resolve_call(self, name: str, arguments: dict[str, Any]) -> tuple[str, Any]:
        """The name and arguments of the target tool, if the call is to the dispatch tool."""
        if self.specs_by_name.get(name) is not _DISPATCH_SPEC:
            return name, arguments
        target_name = str(arguments.get("name"))
        other_arguments = {key: value for key, value in arguments.items() if key != "name"}
        nested_arguments = other_arguments.get("arguments")
        if isinstance(nested_arguments, str):
            nested_arguments = next(iter(parse_candidates(nested_arguments)), None)
        if len(other_arguments) == 1 and isinstance(nested_arguments, dict):
            return target_name, nested_arguments
        return target_name, other_arguments  # the target's schema validates them

    @cached_property
    def _index(self) -> ToolIndex:
        return ToolIndex(self.specs)

    @cached_property
    def _search_tool(self) -> AnyTool:
        return Tool(self._search_tools, name=SEARCH_TOOL_NAME, description=_SEARCH_SPEC.description, effect="read")

    def _search_tools(self, query: str) -> list[dict[str, Any]]:
        specs = self.rank_tools(query, _SEARCH_RESULT_COUNT)
        return [{"name": spec.name, "description": spec.description, "parameters": spec.parameters} for spec in specs]
