"""Hide the code and the URLs in a Markdown text, whose numbers are not figures."""

from typing import NamedTuple

from .lexicon import compile_lazily

MASK = "`"
MAX_INLINE_CODE_LENGTH = 200
_CONTEXT_LENGTH = 4  # what `_OPENER` reads before a match
_MAX_FENCE_HEADER_LENGTH = 24
_OPENER = compile_lazily(r"(?P<backticks>`{1,16})|(?<=[a-z]:/)/|(?<=\bwww)\.")
_URL_END = compile_lazily(r"[^!-~]|[<>\")\]*`|]")
_JSON_START = compile_lazily(r"(?:json)?\s*[{\[]")


class _Fence(NamedTuple):
    delimiter: str
    is_code: bool


class CodeMasker:
    """Replaces each character of code or of a URL with `MASK`. The output does not depend on the chunk boundaries.

    A block of JSON that starts the text is structured output, not code, so it is left as it is.
    """

    def __init__(self) -> None:
        self._buffer = ""  # the end of the processed text, as context, followed by the pending text
        self._position = 0
        self._fence: _Fence | None = None
        self._is_in_url = False
        self._is_at_start = True
        self._output: list[str] = []

    def mask_chunk(self, chunk: str, *, is_final: bool) -> str:
        """Append the folded `chunk`, and return the masked form of the text that is now decided."""
        self._buffer += chunk
        can_continue = True
        while can_continue:
            if self._fence:
                can_continue = self._read_fenced_block(self._fence, is_final=is_final)
            elif self._is_in_url:
                can_continue = self._read_url()
            else:
                can_continue = self._read_prose(is_final=is_final)
        self._buffer = self._buffer[max(0, self._position - _CONTEXT_LENGTH) :]
        self._position = min(self._position, _CONTEXT_LENGTH)
        output = "".join(self._output)
        self._output.clear()
        return output

    def _read_prose(self, *, is_final: bool) -> bool:
        opener = _OPENER.search(self._buffer, self._position)
        if not opener:
            self._advance_to(len(self._buffer))
            return False
        self._advance_to(opener.start())
        if not opener["backticks"]:
            self._is_in_url = True
            return True
        if len(opener[0]) >= 3:
            return self._open_fence(opener[0], is_final=is_final)
        return self._read_inline_code(opener[0], is_final=is_final)

    def _open_fence(self, delimiter: str, *, is_final: bool) -> bool:
        start = self._position + len(delimiter)
        header_end = start + _MAX_FENCE_HEADER_LENGTH
        if len(self._buffer) < header_end and not is_final:
            return False
        is_json_output = self._is_at_start and _JSON_START.match(self._buffer, start, header_end)
        self._fence = _Fence(delimiter, is_code=not is_json_output)
        self._advance_to(start)
        return True

    def _read_fenced_block(self, fence: _Fence, *, is_final: bool) -> bool:
        end = self._buffer.find(fence.delimiter, self._position)
        if end >= 0:
            self._advance_to(end + len(fence.delimiter), is_masked=fence.is_code)
            self._fence = None
            return True
        end = len(self._buffer)
        if not is_final:  # trailing backticks may start the closing delimiter
            end = max(self._position, len(self._buffer.rstrip("`")))
        self._advance_to(end, is_masked=fence.is_code)
        return False

    def _read_inline_code(self, delimiter: str, *, is_final: bool) -> bool:
        """A delimiter that is not closed on its line is plain text."""
        start = self._position + len(delimiter)
        line, newline, _ = self._buffer[start : start + MAX_INLINE_CODE_LENGTH].partition("\n")
        if delimiter in line:
            self._advance_to(start + line.index(delimiter) + len(delimiter), is_masked=True)
        elif newline or is_final or len(line) == MAX_INLINE_CODE_LENGTH:
            self._advance_to(start)
        else:
            return False
        return True

    def _read_url(self) -> bool:
        url_end = _URL_END.search(self._buffer, self._position)
        self._advance_to(url_end.start() if url_end else len(self._buffer), is_masked=True)
        self._is_in_url = not url_end
        return not self._is_in_url

    def _advance_to(self, end: int, *, is_masked: bool = False) -> None:
        text = self._buffer[self._position : end]
        self._output.append(MASK * len(text) if is_masked else text)
        self._position = end
        if text.strip():
            self._is_at_start = False


def mask_code(text: str) -> str:
    return CodeMasker().mask_chunk(text, is_final=True)
