"""Translate ECMAScript regular expressions without the `u` flag to the validator's stricter syntax.

Without that flag, a brace that starts no quantifier, a hyphen next to a class escape and any unknown escape are
literal characters (ECMA-262, Annex B).
"""

import re

_ESCAPE = r"\\(?:[pPu]\{[^{}\\]*\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|k<\w+>|.)"
_TOKEN = re.compile(
    rf"""
    (?P<escape> {_ESCAPE} )
    | \[ (?P<negation> \^? ) (?P<members> (?: \\. | [^\\\]] )*+ ) \]
    | \{{ \d+ (?: ,\d* )? \}}
    | (?P<brace> [{{}}] )
    | \[ .*
    """,
    re.VERBOSE | re.DOTALL,
)
_CLASS_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.DOTALL)
_CLASS_ESCAPE = re.compile(r"\\(?:[dDsSwW]|[pP]\{.*)", re.DOTALL)
_ESCAPABLE_CHARACTERS = frozenset(r"^$\.*+?()[]{}|-" + "bdDsSwWfnrtv0123456789")
# \A, \z and \Z are not ECMAScript, but schemas that were generated from Python or Ruby mean them as anchors.
_ASSERTIONS = frozendict({r"\B": r"\B", r"\A": "^", r"\z": "$", r"\Z": "$"})


def translate_pattern(pattern: str) -> str:
    """An equivalent pattern. One that is invalid in ECMAScript stays invalid."""
    return _TOKEN.sub(_translate_token, pattern)


def _translate_token(token: re.Match[str]) -> str:
    if token["escape"]:
        return _ASSERTIONS.get(token[0]) or _translate_escape(token[0])
    if token["brace"]:
        return "\\" + token[0]
    if token["members"]:
        return f"[{token['negation']}{_CLASS_MEMBER.sub(_translate_class_member, token['members'])}]"
    return token[0]


def _translate_escape(escape: str) -> str:
    if len(escape) > 2 or escape[1] in _ESCAPABLE_CHARACTERS:
        return escape
    return escape[1]


def _translate_class_member(member: re.Match[str]) -> str:
    """A single character, a class escape, or a range."""
    atoms = [_translate_class_atom(atom) for atom in member.groups() if atom]
    if any(map(_CLASS_ESCAPE.fullmatch, atoms)):
        return r"\-".join(atoms)
    return "-".join(atoms)


def _translate_class_atom(atom: str) -> str:
    if atom in ("-", "[", "^"):
        return "\\" + atom
    if atom.startswith("\\"):
        return _translate_escape(atom)
    return atom
