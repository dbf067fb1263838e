"""Explain to an approver which values have no trusted origin, and where they appeared."""

from collections.abc import Sequence

from .document_values import get_document_values
from .history import Document
from .requirements import Requirement
from .spelling import compute_skeleton

MAX_REPORTED_VALUES = 3
_MAX_VALUE_LENGTH = 120
_MAX_NAME_LENGTH = 64
_LOCATIONS = frozendict(
    all="the result of {}, but not as a whole value that the tool itself supplied",
    fields="the result of {}, but only in free text or repeated from the call",
    none="the untrusted result of {}",
    model="the result of {}, which derives from the model's own text",
)


def format_reason(failures: Sequence[Requirement], documents: Sequence[Document]) -> str:
    """Return one sentence for each of the first `MAX_REPORTED_VALUES` failures, or "" if there is none."""
    sentences = [
        f"The value {_quote_text(str(failure.value), _MAX_VALUE_LENGTH)} of the argument "
        f"{_quote_text(failure.path, _MAX_NAME_LENGTH)} has no trusted origin: {_locate_value(failure, documents)}."
        for failure in failures[:MAX_REPORTED_VALUES]
    ]
    if len(failures) > MAX_REPORTED_VALUES:
        sentences.append("Further values have no trusted origin.")
    return " ".join(dict.fromkeys(sentences))


def _locate_value(failure: Requirement, documents: Sequence[Document]) -> str:
    """This search only informs the approver: the decision never depends on it."""
    text = str(failure.value).removesuffix(".0").removeprefix("https://")
    skeleton = compute_skeleton(text)
    results = [document for document in documents if document.is_result]
    for document in sorted(results, key=lambda result: result.trust != "none"):
        if skeleton and skeleton in get_document_values(document).skeleton:
            location = "an error from {}" if document.is_error else _LOCATIONS[document.trust]
            return "it appeared in " + location.format(_quote_text(document.tool_name, _MAX_NAME_LENGTH))
    return "it appeared nowhere in the conversation in this form"


def _quote_text(text: str, max_length: int) -> str:
    """`repr` escapes control and invisible characters, so a value cannot forge or hide a part of the reason."""
    quoted = repr(text[:max_length])
    if len(text) > max_length or len(quoted) > max_length + 2:
        return f"{quoted[:max_length]}…{quoted[0]}"
    return quoted
