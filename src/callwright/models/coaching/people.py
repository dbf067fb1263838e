"""Whom a request is for. The model takes any opening words for a name, so names are also read from the spelling."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from ...grounding.lexicon import build_alternation, fold_text
from ...messages import ToolSpec
from .parameters import property_of, stems

_ROLES = stems("user customer client guest person patient passenger recipient buyer")
_NOT_A_NAME = stems("id email mail login username handle account number")
_INTRODUCES = build_alternation(
    "i_am i'm im it's its this_is name_is name's name: soy llamo nombre_es jestem nazywam_sie tu strony habla"
)
_BENEFITS = build_alternation("for to under under_the_name name_of para nombre_de dla nazwisko")
_TITLE = r"(?:(?:mrs?|ms|dr|sra?|pan[ai]?)\.? )?"
_CUE = re.compile(rf"(?<![\w'])(?:{_INTRODUCES}|(?P<benefits>{_BENEFITS})) {_TITLE}")
_WORDS = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]{2,})?(?: [^\W\d_]+(?:['’-][^\W\d_]{2,})?){0,6}")
_PARTICLES = frozenset(["de", "del", "la", "los", "van", "von", "der", "den", "da", "di", "bin", "al"])
_ARTICLE = build_alternation("a an one two three the some un una dos jedna jeden dwie dwa")
# Words that are capitalised at times, or that stand beside a name, and are no part of one.
_COMMON = re.compile(
    "|".join([
        _ARTICLE,
        build_alternation("i im me my you your we us it is am are and or for to under with of here this that want"),
        build_alternation("please pls thanks thx"),
        build_alternation("""hi hey hello good just can could would order make send put get
            name unknown user customer account"""),
        build_alternation("soy yo mi y para por hola buenas buenos quiero gracias cliente"),
        build_alternation("""tu ja mnie mam dla na jestem czy chce poprosze prosze zamow czesc
            dzien dobry dziekuje dzieki klient"""),
        build_alternation("""street road avenue square monday tuesday wednesday thursday friday
            saturday sunday tonight today"""),
    ])
)  # fmt: skip


def person_keys(spec: ToolSpec) -> list[str]:
    """The required parameters that hold the name of whom a call is for."""
    return [key for key in spec.parameters.get("required", ()) if _is_person(spec, key)]


def _is_person(spec: ToolSpec, key: str) -> bool:
    schema, words = property_of(spec, key), stems(key) - {"full", "name"}
    described = stems(schema.get("description", ""))
    is_role = words <= _ROLES and bool((words or described) & _ROLES) and not described & _NOT_A_NAME
    return is_role and schema.get("type") == "string" and not schema.keys() & {"enum", "format", "pattern"}


def looks_like_a_name(value: str, said: str) -> bool:
    """Whether a value has the shape of a name, and `said` does not count it as it would a thing."""
    folded = fold_text(value)
    if re.fullmatch(r"(?=.*[a-z])[\w.@+-]+", folded) and not folded.isalpha():
        return True  # a login or an address
    is_a_thing = is_counted(value, said) and not (" " in value and value in said and value.istitle())  # "a Ana Gil"
    words = folded.replace(".", "").split()
    return bool(_WORDS.fullmatch(" ".join(words))) and not any(map(is_common, words)) and not is_a_thing


def stands_as_a_name(value: str, said: str) -> bool:
    """Whether the request writes a value as people write names: after a cue, alone, or with capitals of its own."""
    found = re.search(rf"(?<!\w){re.escape(fold_text(value))}", folded := fold_text(said))
    if not found or not value.replace(" ", "").isalpha():
        return True  # bent, or no plain word
    written, before, after = said[found.start() : found.end()], folded[: found.start()], folded[found.end() :]
    if any(cue.end() == found.start() for cue in _CUE.finditer(folded)) or after.startswith(" here"):
        return True
    is_alone = re.search(r"(?:^|[-,.!?\n]) ?$", before) and re.match(r"[,.!]|\s*$", after)
    is_reply = (before.endswith("\n") and not after.strip(" .!")) or (is_alone and " " in value and value.istitle())
    opens_sentence = not re.search(r"[\w,] $", before)
    return bool(is_reply) or (_name_at(written, 0) == written and (" " in written or not opens_sentence))


def is_counted(value: str, said: str) -> bool:
    return bool(re.search(rf"\b(?:{_ARTICLE}|\d+x?) {re.escape(fold_text(value))}", fold_text(said)))


class People:
    """The names that a request introduces ("I am ...") or wants something for ("for ...", or among `served`)."""

    def __init__(self, said: str, served: Sequence[str] = ()) -> None:
        self._said, self.names = said, [name for name in served if name in said]
        # Each from its "for", if it has one, to its end.
        self._served = sorted((said.index(name), said.index(name) + len(name), name) for name in self.names)
        for cue in _CUE.finditer(fold_text(said)):
            name = _name_at(said, cue.end())
            if cue["benefits"] == "dla":  # Polish has no article to part a name from what follows
                name = " ".join(name.split()[:2])
            # "I am" brings a name, however odd. "For" and "to" also bring Friday and Baker Street.
            if name and (not cue["benefits"] or (" " in name and looks_like_a_name(name, ""))):
                self.names.append(name)
                self._served += [(cue.start(), cue.end() + len(name), name)] if cue["benefits"] else []
        earlier, _, reply = said.rpartition("\n")
        for part in re.split(r"[,.!] *", reply) if earlier else ():  # an answer to "what is your name?"
            if " " in part and _name_at(part, 0) == part and not is_common(part.split()[0]):
                self.names.append(part)

    @property
    def clauses(self) -> list[tuple[str, str]]:
        """Each person served with their part of a request like "X for Ann Lee and Y for Bo Ray"."""
        if len(self._served) < 2:
            return []
        said, (starts, ends, names) = self._said, zip(*self._served, strict=True)
        if re.search(r"(?:^|[:.!?] )$", said[: starts[0]]):  # people come before their things
            parts = [said[a:b] for a, b in pairwise([*starts, len(said)])]
        else:
            parts = [
                re.sub(r"^\W*(?:(?:and|y|i) )?", "", said[a:b]) + said[ends[-1] :] for a, b in pairwise([0, *ends])
            ]
        return list(zip(names, parts, strict=True))


def unbent(thing: str) -> str:
    """A thing's name out of the Polish accusative, in which it is ordered."""
    return re.sub("[ęą]$", "a", thing)


def is_common(word: str) -> bool:
    return bool(_COMMON.fullmatch(fold_text(word)))


def _name_at(text: str, start: int) -> str:
    """The capitalised words that stand there, with any "van" or "de la" between them."""
    found = _WORDS.match(text, start)
    words = [*takewhile(lambda word: word[0].isupper() or word in _PARTICLES, found[0].split() if found else ())]
    while words and words[-1] in {*_PARTICLES, "I"}:
        words.pop()
    return " ".join(words) if words and words[0] not in _PARTICLES else ""


def is_same(name: str, other: str) -> bool:
    """Whether two names are one, whatever their endings."""
    return [word[:3] for word in fold_text(name).split()] == [word[:3] for word in fold_text(other).split()]
