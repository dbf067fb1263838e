"""One parser for JSON and similar notations: Python literals, relaxed JSON and Gemma's notation.

It only builds data, so nothing is ever evaluated. It never supplies a bracket, a quote or a value.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from ..messages import ToolSpec
from .json_codec import MAX_DEPTH, TOO_DEEP, ArgumentParseError, build_object, is_same_json, parse_float, parse_integer

TRUNCATED = "The call ends before it is complete. Write it again in full."
_MAX_ENCODING_DEPTH = 3  # how many times arguments may be encoded as a JSON string

# Spaces, comments, and line breaks that were escaped once too often. "// 2" may be a division.
_IGNORED_TEXT = re.compile(r"(?:\s+|(?://(?! ?\d)|#)[^\n]*|/\*.*?(?:\*/|\Z)|\\[nrt])*+", re.S)
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*+)(\.[0-9]*+)?|(\.[0-9]++))([eE][-+]?[0-9]++)?(?![\w.])")
_WORD = re.compile(r"(?:[^\W\d]|\$)[\w$.-]{0,127}")
_KEYWORD = re.compile(r"([\w$.-]{1,96})\s{0,32}=(?!=)")
_NEXT_KEY = re.compile(r'(?<=\s)"[\w -]{1,64}" ?:')
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_QUOTE = re.compile(r"""([rRu]?)("{3}|'{3}|["'“])|<\|"\|>|<escape>""")
_STRING_BODY = {
    quote: re.compile(rf"((?:[^\\{end[0]}]++|\\.|(?!{end}){end[0]})*+){end}", re.S)
    for quote, end in {'"': '"', "'": "'", '"""': '"""', "'''": "'''", "“": "”"}.items()
}
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.S)
_ESCAPES = dict(zip("\"'\\/bfnrt", "\"'\\/\b\f\n\r\t", strict=True))

# What may surround the object: tags other than reasoning tags. Prose has no digit, bracket or quote.
_TAG = r"(?![<\[](?i:[\w/|｜]{0,12}(?:think|thought|reason|scratch)))(?:</?[|｜]?[\w▁｜|]{1,40}>|\[/?[A-Z_]{3,20}\])"
_PROSE = r"""[^\W\d][^\d{}\[\]<>"`:=]*+"""
_MARKUP_BEFORE = rf"\s+|\ufeff|`+|<think>.*?</think>|{_TAG}|json\b"
_MARKUP_AFTER = rf'[\s}}\]);.`]+|{_TAG}|(?:,|""?)\s*+\Z'
# Each by whether prose is allowed.
_BEFORE_OBJECT = {
    False: re.compile(rf"(?:{_MARKUP_BEFORE})*+", re.S),
    True: re.compile(rf"(?:{_MARKUP_BEFORE}|{_PROSE}:?(?=\s*[{{`]))*+", re.S),
}
_AFTER_OBJECT = {
    False: re.compile(rf"(?:{_MARKUP_AFTER})*+\Z"),
    True: re.compile(rf"(?:{_MARKUP_AFTER}|{_PROSE})*+\Z"),
}
_EMPTY_ARGUMENTS = re.compile(r"(?:\s+|<\|\w{1,40}\|>)*+")
_BETWEEN_OBJECTS = re.compile(r"[\s,;]{0,64}+(?=\{)")


class TruncatedInputError(ArgumentParseError):
    """The text ended in the middle of a call."""


class Reader:
    """A cursor at index `pos` of `text`, and the state of the call that is being parsed there.

    A custom `Dialect.read` receives one, so the names of its methods are public.
    """

    def __init__(self, text: str, pos: int = 0, tools: Mapping[str, ToolSpec] | None = None) -> None:
        self.text = text
        self.pos = pos
        self.tools = tools or {}
        self.repaired = False
        self.name = ""  # the tool's name, once it is parsed
        self.body_format = ""  # selects among dialects that share an opener
        self.is_marked = False  # a marker stood between the name and the arguments

    @property
    def schema(self) -> dict[str, Any]:
        """The parameters of the tool that is being called, if it is known."""
        if self.name in self.tools:
            return self.tools[self.name].parameters
        return {}

    @property
    def properties(self) -> dict[str, Any]:
        return self.schema.get("properties") or {}

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Consume `pattern` if it matches at `pos`."""
        if match := pattern.match(self.text, self.pos):
            self.pos = match.end()
        return match

    def peek(self) -> str:
        """Consume whitespace and comments, and return the next character."""
        character = self.text[self.pos : self.pos + 1]
        if character.isspace() or character in "/#\\":
            self.take(_IGNORED_TEXT)
            return self.text[self.pos : self.pos + 1]
        return character

    def fail(self, expected: str) -> NoReturn:
        """Raise ArgumentParseError, naming what was `expected` at `pos`."""
        if not self.peek():
            self.ran_out()
        raise ArgumentParseError(f"Expected {expected}, but found {self.text[self.pos : self.pos + 24]!r}.")

    def ran_out(self) -> NoReturn:
        """Consume the rest of the text, and raise TruncatedInputError."""
        self.pos = len(self.text)
        raise TruncatedInputError(TRUNCATED)

    def value(self, depth: int = 0) -> Any:
        """Parse one literal that is nested `depth` levels deep."""
        character = self.peek()
        if character and character in "{[(":
            return self._parse_container(character, depth + 1)
        if quote := self.take(_QUOTE):
            return self._parse_string(quote)
        if number := self.take(_NUMBER):
            if number.lastindex:  # a fraction or an exponent
                return parse_float(number[0])
            return parse_integer(number[0])
        word = _WORD.match(self.text, self.pos)
        if not word or word[0].lower() not in _CONSTANTS:
            self.fail("a literal value (a quoted string, number, list, object, true, false or null)")
        self.pos = word.end()
        return _CONSTANTS[word[0].lower()]

    def items(self, closer: str) -> Iterator[None]:
        """Consume an opening bracket, then yield at the start of each item until `closer`."""
        self.pos += 1
        while self.peek() != closer:
            yield
            character = self.peek()
            if character == ",":
                self.pos += 1
                self.repaired |= self.peek() == closer
            elif closer == "}" and _NEXT_KEY.match(self.text, self.pos):
                self.repaired = True
            elif character != closer:
                self.fail(f"',' or '{closer}'")
        self.pos += 1

    def call_arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """Parse `(1, b=2)` into positional and keyword arguments."""
        positional = []
        keywords = []
        for _ in self.items(")"):
            if keyword := self.take(_KEYWORD):
                keywords.append((keyword[1], self.value(1)))
            else:
                positional.append(self.value(1))
        return positional, build_object(keywords)

    def arguments(self, encoding_depth: int = 0) -> dict[str, Any]:
        """Parse an object. Further objects may follow only if they are empty or equal to it."""
        result = coerce_to_arguments(self.value(), encoding_depth)
        while self.take(_BETWEEN_OBJECTS):
            other = self.value()
            self.repaired = True
            if result and other and not is_same_json(result, other):
                raise ArgumentParseError("The arguments hold two different objects. Send one call for each.")
            result = result or other
        return result

    def _parse_container(self, bracket: str, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ArgumentParseError(TOO_DEEP)
        if bracket == "{":
            return build_object([(self._parse_key(), self.value(depth)) for _ in self.items("}")])
        if bracket == "[":
            return [self.value(depth) for _ in self.items("]")]
        values = [self.value(depth) for _ in self.items(")")]
        if len(values) == 1 and "," not in self.text[self.pos - 2]:
            raise ArgumentParseError("A single value in parentheses could be a list or not. Use [...] for a list.")
        return values

    def _parse_key(self) -> str:
        if quote := self.take(_QUOTE):
            key = self._parse_string(quote)
        else:
            key = (self.take(_WORD) or self.fail("a key"))[0]
            self.repaired |= self.body_format != "gemma"
        if self.peek() != ":":
            self.fail("':'")
        self.pos += 1
        return key

    def _parse_string(self, quote: re.Match[str]) -> str:
        if not quote[2]:  # Gemma's delimiter tokens have no escapes
            end = self.text.find(quote[0], self.pos)
            if end < 0:
                self.ran_out()
            self.pos = end + len(quote[0])
            return join_surrogates(self.text[quote.end() : end])
        body = (self.take(_STRING_BODY[quote[2]]) or self.ran_out())[1]
        self.repaired |= self.body_format != "python" and (quote[0] != '"' or "\n" in body)
        if "\\" in body and quote[1] not in ("r", "R"):
            body = _decode_escapes(body)
        return join_surrogates(body)


def _decode_escapes(body: str) -> str:
    parts = _ESCAPE.split(body)
    codes = set(parts[1::2])
    unknown = {code for code in codes if len(code) == 1 and code not in _ESCAPES}
    if not unknown:
        parts[1::2] = [_ESCAPES.get(code) or chr(int(code[1:], 16)) for code in parts[1::2]]
        return "".join(parts)
    # "\d+" can only mean a backslash. In "C:\new\dir", "\n" is ambiguous.
    if codes != unknown or unknown & set("uUxNav01234567\n"):
        raise ArgumentParseError("A string has a backslash that starts no escape. Write each backslash as \\\\.")
    return body


def join_surrogates(text: str) -> str:
    """Join surrogate pairs. Raise ArgumentParseError for an unpaired surrogate."""
    if text.isascii():
        return text
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise ArgumentParseError("A string holds half of a surrogate pair.") from None


def coerce_to_arguments(value: Any, encoding_depth: int = 0) -> dict[str, Any]:
    """Return the object in `value`: an object, a JSON string of one, a list of one, or an empty value."""
    if isinstance(value, str) and encoding_depth < _MAX_ENCODING_DEPTH:
        return repair_arguments(value, encoding_depth + 1)
    if value is None or value == []:
        return {}
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict):
        raise ArgumentParseError("The arguments must be one JSON object.")
    return value


def _parse_parenthesized_arguments(reader: Reader) -> dict[str, Any]:
    """Parse `(a=1)` or `({"a": 1})`."""
    positional, keywords = reader.call_arguments()
    if positional and keywords:
        raise ArgumentParseError("Give every argument by name.")
    return keywords or coerce_to_arguments(positional)


def repair_arguments(text: str, encoding_depth: int = 0, *, allow_prose: bool = False) -> dict[str, Any]:
    """Parse arguments that are not a plain JSON object. `text` was decoded `encoding_depth` times already."""
    if _EMPTY_ARGUMENTS.fullmatch(text):
        return {}
    source = text
    if text.startswith('{\\"'):  # escaped, but without the outer quotes
        source = f'"{text}"'
    reader = Reader(source)
    reader.take(_BEFORE_OBJECT[allow_prose])
    if text.startswith("{{") and text.endswith("}}"):  # doubled, as in a format string
        reader.pos += 1
    result = _parse_parenthesized_arguments(reader) if reader.peek() == "(" else reader.arguments(encoding_depth)
    if reader.peek() and not reader.take(_AFTER_OBJECT[allow_prose]):
        reader.fail("the end of the arguments")
    return result
