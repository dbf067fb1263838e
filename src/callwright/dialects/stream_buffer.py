"""The part of a streamed reply that the scanner has not consumed yet."""

from ..serialization.json_codec import MAX_CHARACTERS
from .markers import TokenSet

LOOKAHEAD = 160  # how many characters after a position can change how it is parsed


class StreamBuffer:
    """Collects chunks until they are worth scanning. During a scan, `text[position:]` is unconsumed.

    Long text is scanned again only after it has grown by half, so the work is linear for any chunk size.
    """

    __slots__ = ("_chunks", "_min_size", "can_advance", "is_closed", "is_cut_off", "position", "size", "text")

    def __init__(self) -> None:
        self._chunks: list[str] = []
        self._min_size = 0  # the size at which the next scan can make progress
        self.size = 0
        self.text = ""
        self.position = 0
        self.can_advance = False
        self.is_closed = False
        self.is_cut_off = False

    def append_chunk(self, chunk: str) -> bool:
        """Add `chunk`, and return whether there is enough text for a scan."""
        self._chunks.append(chunk)
        self.size += len(chunk)
        return self.size >= self._min_size

    def begin_scan(self) -> None:
        self.text = "".join(self._chunks)
        self.position = 0
        self.can_advance = True
        self._min_size = 0

    def end_scan(self) -> None:
        """Discard the consumed text."""
        remainder = self.text[self.position :]
        self.text = ""
        self._chunks = [remainder]
        self.size = len(remainder)
        if self.size > LOOKAHEAD:
            self._min_size = min(max(self._min_size, self.size * 3 // 2), MAX_CHARACTERS + 1)

    def suspend_scan(self) -> None:
        """Stop this scan at `position`."""
        self.can_advance = False

    def require_length(self, length: int) -> bool:
        """Return whether `text` has `length` characters or is final. If not, suspend the scan until it has."""
        if length <= len(self.text) or self.is_closed:
            return True
        self._min_size = length - self.position
        self.suspend_scan()
        return False

    def find_token(self, tokens: TokenSet, position: int) -> tuple[int, str]:
        """See `TokenSet.find_token`. A reply that was cut off may end inside a token."""
        return tokens.find_token(self.text, position, is_complete=self.is_closed and not self.is_cut_off)
