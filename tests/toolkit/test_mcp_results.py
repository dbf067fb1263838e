import base64

import pytest
from mcp import types

from callwright.errors import ToolError
from callwright.files import File
from callwright.toolkit.mcp_results import decode_result

PNG_FILE = File(b"\x89PNG picture", "image/png")
PDF_FILE = File(b"%PDF invoice", "application/pdf", "my invoice.pdf")
IMAGE_BLOCK = types.ImageContent(data=PNG_FILE.base64, mime_type="image/png")


def build_result(*blocks, **fields):
    content = [types.TextContent(text=block) if isinstance(block, str) else block for block in blocks]
    return types.CallToolResult(content=content, **fields)


@pytest.mark.parametrize(
    ("texts", "structured_content", "expected"),
    [
        (["Found 2 orders."], {"ids": [4, 7]}, {"text": "Found 2 orders.", "data": {"ids": [4, 7]}}),
        (['{"ids": [4, 7]}'], {"ids": [4, 7]}, {"ids": [4, 7]}),
        (["4", "7"], {"result": [4, 7]}, [4, 7]),
        (["Done."], {"result": "Done."}, "Done."),
        (['{"result": 1}'], {"result": 1}, {"result": 1}),
        (["Done."], {}, "Done."),
        (["a", "b"], None, "a\nb"),
    ],
)
def test_decode_result_keeps_text_and_structured_content_once(texts, structured_content, expected):
    assert decode_result(build_result(*texts, structured_content=structured_content)) == expected


def test_decode_result_error_keeps_structured_content():
    with pytest.raises(ToolError, match=r"Sold out.*2027-02-01"):
        decode_result(build_result("Sold out.", structured_content={"restock": "2027-02-01"}, is_error=True))


def test_decode_result_image_and_pdf_become_files():
    resource = types.BlobResourceContents(
        uri="file:///my%20invoice.pdf", mime_type="application/pdf", blob=PDF_FILE.base64
    )
    result = build_result("Attached.", IMAGE_BLOCK, types.EmbeddedResource(resource=resource))
    assert decode_result(result) == ["Attached.", PNG_FILE, PDF_FILE]
    assert decode_result(build_result(IMAGE_BLOCK)) == [PNG_FILE]


@pytest.mark.parametrize(
    ("block", "expected_prefix"),
    [
        (
            types.ImageContent(data=base64.b64encode(b"<svg/>").decode(), mime_type="image/svg+xml"),
            "[image: image/svg+xml, omitted",
        ),
        (types.ImageContent(data="not base64!", mime_type="image/png"), "[image: image/png, omitted"),
        (types.AudioContent(data="AAAA", mime_type="audio/wav"), "[audio: audio/wav]"),
        (
            types.ResourceLink(uri="file:///a.csv", name="Orders", description="Last week's"),
            "[resource_link: file:///a.csv | Orders | Last week's]",
        ),
    ],
)
def test_decode_result_other_block_becomes_placeholder(block, expected_prefix):
    assert decode_result(build_result(block)).startswith(expected_prefix)
