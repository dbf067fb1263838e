"""Split a Google, NumPy, Sphinx or Epydoc docstring into a description and parameter descriptions."""

import functools
import re
from collections.abc import Sequence

lazy import docstring_parser

# The library drops text that it does not recognize, so it gets one section at a time. Group names are its styles.
_SECTION = re.compile(
    r"""
    ^(?P<NUMPYDOC> \w[\w ]*\n -{3,}[ ]*\n (?: [ \t].*\n | \n | \S.*\n(?=[ \t]) | (?<!\n\n)\S.*\n(?!---) )* )
    | ^(?P<GOOGLE> \w[\w ]*:[ ]*\n (?: \n*[ \t].*\n )+ )
    | ^(?P<REST> :\w.*\n (?: \n*[ \t].*\n )* )
    | ^(?P<EPYDOC> @\w.*\n (?: \n*[ \t].*\n )* )
    """,
    re.MULTILINE | re.VERBOSE,
)
_SUMMARY = "Summary."  # the library reads the first line as the summary


@functools.lru_cache(maxsize=4096)
def parse_docstring(docstring: str, parameter_names: Sequence[str]) -> tuple[str, dict[str, str]]:
    """The text other than parameter and return sections, and the description of each of `parameter_names`."""
    descriptions: dict[str, str] = {}

    def extract_section(section: re.Match[str]) -> str:
        entries = _parse_section(section)
        if entries is None:
            return section[0]
        descriptions.update((name, text) for name, text in entries if name in parameter_names)
        return "".join(f"{name}: {text}\n" for name, text in entries if text and name not in parameter_names)

    remaining_text = _SECTION.sub(extract_section, docstring + "\n")
    return re.sub(r"\n{3,}", "\n\n", remaining_text).strip(), descriptions


def _parse_section(section: re.Match[str]) -> list[tuple[str, str]] | None:
    """The name and description of each parameter, or None unless it is a parameter or return section."""
    style = docstring_parser.DocstringStyle[str(section.lastgroup)]
    try:
        parsed = docstring_parser.parse(f"{_SUMMARY}\n\n{section[0]}", style)
    except docstring_parser.ParseError, IndexError:
        return None
    if parsed.long_description or len(parsed.meta) > len(parsed.params) + len(parsed.many_returns):
        return None
    entries = []
    for parameter in parsed.params:
        words = (parameter.description or "").split()
        if parameter.type_name and parameter.type_name.startswith("{"):  # NumPy's list of allowed values
            words.append(parameter.type_name)
        entries += [(name.strip(), " ".join(words)) for name in parameter.arg_name.split(",")]
    return entries
