"""Ready-made tools: web search, Wolfram|Alpha, a sandboxed interpreter, and the tools of an MCP server."""

lazy from .interpreter import code_interpreter
lazy from .mcp_client import mcp_tools
lazy from .search import brave_search, wolfram_alpha

__all__ = ["brave_search", "code_interpreter", "mcp_tools", "wolfram_alpha"]
