"""Brave Search and Wolfram|Alpha, under the names and the `query` parameter that Llama is trained on."""

import html
import re
from urllib.parse import urlencode

import msgspec

from ..errors import ConfigError, ToolError
from ..serialization.tool_result import serialize_result
from ..tools.registry import AnyTool
from ..tools.tool import Tool
from .search_client import SearchClient, Service

_BRAVE = Service(
    "Brave Search", "https://api.search.brave.com/res/v1/web/search", ("BRAVE_SEARCH_API_KEY", "BRAVE_API_KEY")
)
_WOLFRAM = Service(
    "Wolfram|Alpha", "https://www.wolframalpha.com/api/v1/llm-api", ("WOLFRAM_APP_ID", "WOLFRAM_ALPHA_APPID")
)
_MAX_SNIPPET_LENGTH = 400
# A model cannot use image links, and the website link is replaced by a "Source" line.
_WOLFRAM_LINK_LINE = re.compile(r"(?m)^(image: http|Wolfram\|Alpha website result for |https://\S+/input\?).*\n?")


class _WebResult(msgspec.Struct):
    title: str
    url: str
    description: str | None = None
    age: str | None = None


class _WebResults(msgspec.Struct):
    results: list[_WebResult] = []


class _BraveResponse(msgspec.Struct):
    web: _WebResults | None = None


def brave_search(
    api_key: str | None = None,
    *,
    base_url: str | None = None,
    count: int = 5,
    timeout: float = 30.0,
    trusted: bool | None = False,
) -> AnyTool:
    """Return a web search tool that gives `count` results. The key defaults to BRAVE_SEARCH_API_KEY.

    Anyone can publish a page, so by default nothing in a result is a trusted origin for a write's arguments.
    """
    client = SearchClient(_BRAVE, api_key, base_url)
    if count not in range(1, 21):
        raise ConfigError(f"brave_search: count must be from 1 to 20, got {count!r}.")

    async def search_web(query: str) -> list[dict[str, str]] | str:
        """Search the web for current information."""
        if not query.strip() or len(query) > 400 or len(query.split()) > 50:
            raise ToolError("The query must be a few words: neither empty nor a long text.")
        response = await client.send_query(
            {"q": query, "count": count, "text_decorations": "false"},
            {"X-Subscription-Token": client.api_key, "Accept": "application/json"},
        )
        if response.status != 200:
            raise client.report_http_error(response)
        try:
            web = msgspec.json.decode(response.body, type=_BraveResponse).web or _WebResults()
        except msgspec.DecodeError as error:
            raise client.report_error("sent a reply that could not be read", str(error)) from None
        return [_format_web_result(result) for result in web.results[:count]] or "No results."

    return Tool(search_web, name="brave_search", effect="read", timeout=timeout, trusted=trusted)


def _format_web_result(result: _WebResult) -> dict[str, str]:
    fields = {
        "title": _format_snippet(result.title),
        "url": result.url,
        "snippet": _format_snippet(result.description or ""),
        "age": result.age,
    }
    return {key: value for key, value in fields.items() if value}


def _format_snippet(markup: str) -> str:
    """Return `markup` as plain text, truncated at a word boundary."""
    text = html.unescape(re.sub(r"</?(strong|b|em)>", "", markup))
    if len(text) <= _MAX_SNIPPET_LENGTH:
        return text
    return f"{text[:_MAX_SNIPPET_LENGTH].rsplit(' ', 1)[0]}…"


def wolfram_alpha(
    api_key: str | None = None,
    *,
    base_url: str | None = None,
    max_output: int = 2000,
    timeout: float = 30.0,
    trusted: bool | None = None,
) -> AnyTool:
    """Return a Wolfram|Alpha tool, on its LLM API. The key is an AppID, and defaults to WOLFRAM_APP_ID."""
    client = SearchClient(_WOLFRAM, api_key, base_url)

    async def query_wolfram(query: str) -> str:
        """Ask Wolfram|Alpha about maths, science, units, dates or places, in a few English words."""
        if not query.strip() or len(query) > 2000:
            raise ToolError("The query must be a few words or a formula: neither empty nor a long text.")
        response = await client.send_query({"input": query, "maxchars": max_output, "appid": client.api_key}, {})
        if response.status == 501:
            suggestions = serialize_result(response.body, 500)
            raise ToolError(f"Wolfram|Alpha did not understand the query. Rephrase it.\n{suggestions}".strip())
        if response.status != 200 or not response.body.strip():
            raise client.report_http_error(response)
        answer = serialize_result(_WOLFRAM_LINK_LINE.sub("", response.body).strip(), max_output)
        source_query = urlencode({"i": query}, errors="replace")
        return f"{answer}\n\nSource: https://www.wolframalpha.com/input?{source_query}"

    return Tool(query_wolfram, name="wolfram_alpha", effect="read", timeout=timeout, trusted=trusted)
