"""Split a text into words, ids and e-mail addresses."""

import unicodedata

from .lexicon import compile_lazily, fold_text

CLAUSE_BREAK = ","
_LETTER = r"(?:(?![\u3040-\u9fff])[\w\u0900-\u0eff])"  # each Chinese or Japanese character is a token
_TOKEN = compile_lazily(
    rf"[\w.+%-]{{1,64}}@[\w-]+(?:\.[\w-]+)*"  # an e-mail address
    r"|[a-z]{2}\d\d(?: \d{4}){2,8}(?: \d{1,3}\b)?\b"  # an IBAN
    rf"|(?=[a-z_-]{{0,40}}\d)[a-z\d_]+(?:[-./][a-z\d_]+)*"  # an id
    rf"|{_LETTER}+|\w|(?P<clause_break>[,;!?|\n]|(?<=\w{{4}})\.(?= ))"
)
_COMPOUND = compile_lazily(r"(?<!\w)([^\W\d_]++)([-\u2010\u2011'\u2019])(?=([^\W\d_]++))")
_ID_SEPARATOR = compile_lazily(r"(?:(?<=[a-z])-| )(?=\d)")  # A-7731 equals A7731


def tokenize_text(text: str) -> list[str]:
    """Return the folded tokens of `text`, with `CLAUSE_BREAK` between clauses."""
    text = unicodedata.normalize("NFC", text).casefold()
    tokens = []
    for match in _TOKEN.finditer(fold_text(text)):
        if match["clause_break"]:
            tokens.append(CLAUSE_BREAK)
        elif "@" in match[0]:  # accents are significant in an e-mail address
            tokens.append(text[match.start() : match.end()])
        else:
            tokens.append(_ID_SEPARATOR.sub("", match[0]))
    return tokens


def find_compounds(text: str) -> dict[tuple[str, str], bool]:
    """Map each pair of tokens that form one word, such as Lee-Park or O'Brien, to whether a part can stand alone.

    It can if the parts are codes (JFK-LAX), or if only one of them is capitalized (Paris-based).
    """
    compounds = {}
    for left, separator, right in _COMPOUND.findall(unicodedata.normalize("NFC", text)):
        is_apostrophe = separator in "'\u2019"
        if is_apostrophe and (len(right) == 1 or not right[0].isupper()):  # a possessive or a case ending
            continue
        is_separable = left[0].isupper() != right[0].isupper() or (not is_apostrophe and (left + right).isupper())
        compounds[fold_text(left.casefold()), fold_text(right.casefold())] = is_separable
    return compounds


def drop_breaks_after_numbers(tokens: list[str]) -> list[str]:
    """Remove the comma after a house number, which an address may or may not have."""
    return [
        token
        for index, token in enumerate(tokens)
        if not (token == CLAUSE_BREAK and index and tokens[index - 1][0].isdigit())
    ]
