"""Track whether a position in a reply is quoted. Only delimiters count, so the result holds in every language."""

import re
import unicodedata

_CONTEXT_LENGTH = 240
_MAX_NESTING_DEPTH = 64
# The marks that can close each opening quotation mark. Languages disagree: “ opens in English and closes in German.
_CLOSING_MARKS = {'"': '"”', "“": "”", "„": '“”"', "”": "”", "«": "»", "»": "«»"}
_CLOSING_MARKS |= {"「": "」", "『": "』", "｢": "｣", "《": "》", "〈": "〉", "〝": "〞", "＂": "＂", "‹": "›"}
_SINGLE_CLOSING_MARKS = "'’‘"
# Elements with no content, and the wrappers in which some models put their whole reply.
_UNQUOTED_ELEMENTS = frozenset(("br", "hr", "img", "answer", "response"))
_TAG_NAME = r"[^\W\d][\w:.-]{0,40}+"
# "‹name>" is an escaped marker, and opens no quotation.
_DELIMITERS = re.compile(
    r"""(?P<fence>^[ \t>]{0,12}(?:`{3,}+(?![^\n`]{0,200}`)|~{3,}+|"{3}(?=\r?\n))|`{3,}+(?=\w{0,20}\r?\n))
    |(?P<ticks>`++)|(?P<blank>\n[ \t\r]*+(?=\n))|(?P<block>^[ ]{0,3}(?:(?:[-*+]|\d{1,9}[.)])[ ]{1,4}){0,4}>)
    |(?P<newline>\n)
    |(?P<start_tag>(?<![A-Za-z0-9_])<(?P<start_name>NAME)(?:\s[^<>]{0,200})?(?<!/)>)
    |(?P<end_tag></(?P<end_name>NAME)\s?>)|(?P<comment><!--|-->|<!\[CDATA\[|\]\]>)
    |(?P<quote>[“”«»„「」『』｢｣《》〈〉〝〞＂›]|‹(?![^<>›\n]{1,200}>)|(?<![\\|])")
    |(?P<single>(?<![^\s(\[{:=,])['‘‚](?=\S))|(?P<unsingle>[SINGLE](?!\w))""".replace("NAME", _TAG_NAME).replace(
        "SINGLE", _SINGLE_CLOSING_MARKS
    ),
    re.M | re.X,
)
# These marks also close, or stand for inches, so they open only at the start of a word.
_AMBIGUOUS_MARKS = '"”»'
_AT_WORD_START = re.compile(r"(?<![^\s(\[{:：=,*_]).(?:\S|\n<)")
_LINE_END = re.compile(r"[ \t\r]*\n")


class QuoteTracker:
    """Tracks the quoting context of a reply's prose. It reads the prose only when a marker follows."""

    def __init__(self) -> None:
        self.fence = ""  # the delimiter of the open code block
        self._backticks = ""  # the delimiter of the open inline code
        self._is_in_block_quote = False
        self._is_in_comment = False
        self._open_marks: list[str] = []
        self._single_quote_depth = 0
        self._block_elements: list[str] = []
        self._inline_elements: list[str] = []  # these end with their line, because "<name>" may be a placeholder
        self._recent_text = ""

    def read_prose(self, prose: str) -> None:
        start = len(self._recent_text)
        text = f"{self._recent_text}{prose}<"  # "<" represents the marker that follows
        self._recent_text = text[-_CONTEXT_LENGTH - 1 : -1]
        for match in _DELIMITERS.finditer(text, start):
            delimiter = match[0].lstrip(" \t>")
            if not self.fence:
                self._apply_delimiter(match, delimiter)
            elif match["fence"] and delimiter.startswith(self.fence) and _LINE_END.match(text, match.end()):
                self.fence = ""

    def _apply_delimiter(self, match: re.Match[str], delimiter: str) -> None:
        match match.lastgroup:
            case "blank":
                self._backticks = ""
                self._is_in_block_quote = False
            case _ if self._backticks:
                if delimiter == self._backticks:
                    self._backticks = ""
            case "fence":
                self.fence = delimiter
            case "ticks":
                self._backticks = delimiter
            case "block":
                self._is_in_block_quote = True
            case "newline":
                self._single_quote_depth = 0
                self._inline_elements.clear()
            case "start_tag":
                self._open_element(match)
            case "end_tag":
                self._close_element(match["end_name"].lower())
            case "comment":
                self._is_in_comment = delimiter.startswith("<")
            case "quote":
                self._apply_quotation_mark(match)
            case "single":
                self._single_quote_depth += 1
            case _:
                self._single_quote_depth = max(0, self._single_quote_depth - 1)

    def _apply_quotation_mark(self, match: re.Match[str]) -> None:
        mark = match[0]
        is_at_word_start = bool(_AT_WORD_START.match(match.string, match.start()))
        is_nested_opener = mark == '"' and is_at_word_start and not match.string[match.end()].isspace()
        if self._open_marks and mark in _CLOSING_MARKS[self._open_marks[-1]] and not is_nested_opener:
            self._open_marks.pop()
        elif mark in _CLOSING_MARKS and (is_at_word_start or mark not in _AMBIGUOUS_MARKS):
            self._open_marks.append(mark)

    def _open_element(self, match: re.Match[str]) -> None:
        name = match["start_name"].lower()
        if name in _UNQUOTED_ELEMENTS:
            return
        text = match.string
        starts_line = match.start() == 0 or text[match.start() - 1] == "\n"
        elements = self._inline_elements
        if starts_line or _LINE_END.match(text, match.end()):
            elements = self._block_elements
        if len(elements) < _MAX_NESTING_DEPTH:
            elements.append(name)

    def _close_element(self, name: str) -> None:
        """Close the innermost element `name`, and any that were left open inside it."""
        for elements in (self._inline_elements, self._block_elements):
            if name in elements:
                while elements.pop() != name:
                    pass
                return

    @property
    def current_line(self) -> str:
        return self._recent_text.rpartition("\n")[2]

    @property
    def is_quoted(self) -> bool:
        """Whether the prose ends in code, an indented block, a block quote, quotation marks or an element."""
        return bool(self._single_quote_depth) or self.is_certainly_quoted

    @property
    def is_certainly_quoted(self) -> bool:
        """`is_quoted` without single quotation marks, which may be apostrophes, as in "'s avonds" or "the '90s"."""
        if self.fence or self._backticks or self._is_in_block_quote or self._open_marks:
            return True
        if self._block_elements or self._inline_elements or self._is_in_comment:
            return True
        return self.current_line.startswith(("    ", "\t")) and not self._recent_text.isspace()

    @property
    def is_marker_mentioned(self) -> bool:
        """Whether a marker here is quoted within a line, or is spaced like the next word of a sentence."""
        line = self.current_line
        if line and self.is_quoted:
            return True
        if not (line.endswith((" ", "(")) and line.strip()):
            return False
        last_character = line.rstrip()[-1]
        return last_character == "," or unicodedata.category(last_character) != "Po"
