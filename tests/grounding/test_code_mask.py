import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.grounding.code_mask import MAX_INLINE_CODE_LENGTH, CodeMasker, mask_code
from tests.support.histories import find_unsourced

FRAGMENTS = ["`", "``", "```", "json", "{", "\n", " ", "42", "a", "https:", "/", "www", ".", ")", "x" * 90]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Run `sleep 30`, then pay $41.", ["$41"]),
        ("Use ``a ` 30`` or 41.", ["41"]),
        ("```python\nprint(4500)\n```\nIt costs $41.", ["$41"]),
        ('Send this:\n```json\n{"port": 8080}\n```', []),
        ("````\n```\n30\n````\n41", ["41"]),
        ("See https://example.com/orders/8812?page=44 for the $41.", ["$41"]),
        ("[Pay $41](http://localhost:8080/pay/77), or www.example.com/55", ["$41"]),
        ("A stray ` before $41\nand ` before $42", ["$41", "$42"]),
        (f"` $41 {'x' * MAX_INLINE_CODE_LENGTH} `", ["$41"]),
        ('```json\n{"total": 41}\n```\nor $42', ["41", "$42"]),
    ],
)
def test_unsourced_number_in_code_or_url_is_ignored(answer, expected):
    assert find_unsourced(answer) == expected


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join), st.integers(1, 9))
def test_mask_chunk_any_chunking_equals_whole_text(text, size):
    masker = CodeMasker()
    chunks = [masker.mask_chunk(text[start : start + size], is_final=False) for start in range(0, len(text), size)]
    masked = "".join(chunks) + masker.mask_chunk("", is_final=True)
    assert masked == mask_code(text)
    assert len(masked) == len(text)
