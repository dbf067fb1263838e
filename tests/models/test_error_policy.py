"""The decision that follows a failed request."""

import pytest

from callwright.models.error_mapping import map_http_error
from callwright.models.error_policy import Downgrade, Raise, Retry, classify_error


@pytest.mark.parametrize(
    ("status", "text", "headers", "features", "retry_count", "expected"),
    [
        (503, "Busy", {"retry-after": "3"}, set(), 1, Retry(3)),
        (503, "Busy", {"retry-after": "3"}, set(), 2, Raise()),
        (429, "Later", {"retry-after": "121"}, set(), 0, Raise()),
        (400, "Unknown stream_options", {}, {"stream_options"}, 0, Downgrade("stream_options")),
        (400, "Unknown stream_options", {}, {"strict"}, 0, Raise()),
        (401, "Unknown stream_options", {}, {"stream_options"}, 0, Raise()),
        (500, "tools param requires --jinja flag", {}, {"native_tools"}, 0, Downgrade("native_tools")),
        (500, "tools param requires --jinja flag", {}, set(), 2, Raise()),
    ],
)
def test_classify_error_status_and_features_select_action(status, text, headers, features, retry_count, expected):
    error = map_http_error(status, text, headers)
    assert classify_error(error, features, retry_count, max_retries=2) == expected
