"""The mood of a folded sentence, from its wording: does it ask about something, decline it, or call for it?

`words` are the stems that stand for the matter in hand, and `verbs` a pattern for the verbs that name it.
"""

import re

from ...grounding.lexicon import build_alternation
from .parameters import ANY_ACTION, stems

_ASKS = build_alternation("""
    what what's where where's when why which how is are was does did has have_you do_you do_i should
    will_it ile co gdzie kiedy czy(?!_mo[gz]) cuanto cuanta que cual donde cuando es esta lleva tiene""")
_QUESTION = re.compile(rf"(?:^|[,¿]) *(?:(?:and|but|so|y|a) )?(?!(?:what|how) about){_ASKS}\b[^,]*\?")
_ASKS_LEAVE = re.compile(r"\b(?:(?:can|could|may) (?:i|we)|czy mo(?:ge|zna)|puedo)\b.*\?")
# People often leave the question mark out. These openings make a question, or a supposition, without one.
_UNMARKED_QUESTION = re.compile(
    r"""\W*(?:(?:hi|hey|hello|ok|okay|and|also|just|hola|czesc|y|a)\ )*(?:
        (?:what(?:'?s)?|where(?:'?s)?|why|which|who|how)(?!\ (?:about|i|we|not|don'?t)\b)
        | (?:when\ )?(?:is|are|was|were|does|did|has)(?!\ \w+ing\b) | when\ (?:can|do|will|would|should)
        | (?:do|have)\ (?:i|we|you) | (?:will|would|should)\ (?:i|we|it|that|this|my|the|there|\w+ing)
        | (?:if|suppose)\ (?:i|we) | any\ \w+\ (?:if|for|to)
        | .{0,40}\b(?:know|wonder|wondering|curious|tell\ me|explain|asking)\ (?:what|how|when|whether|if(?!\ you))
        | ile | kiedy | gdzie | gdybym | jak\ (?:mo[gz]\w+|sie|\w+c) | co\ (?:jesli|sie|bedzie) | czy(?!\ mo[gz])
        | cuant[oa]s?(?!\ antes) | como\ (?:se|\w+o|\w+[aei]r) | donde | cual | que\ (?:pasa|ocurre)
    )\b""",
    re.X,
)
_UNMARKED_LEAVE = re.compile(r"\W*(?:\w+ )?(?:(?:can|could|may) (?:i|we)|czy mo(?:ge|zna)|puedo)\b(?!.*\bplease\b)")

DECLINED = re.compile(
    r"\b(?:don'?t|do not|never|not to|no need to|won'?t|will not|refuse to|(?:was|were|not) going to) (?!forget)(\w+)"
    r"|(?:\bam|\bare|'m|'re|\bim) not \w+ing\b|^no \w+[ae][sn]\b|^nie \w+j(?:cie)?\b"
    r"|\bprosze nie\b|\bnie chce\b|\bno (?:quiero|pienso|necesito|voy a)\b|\bnot interested\b|^stop \w+ing\b"
)
_PAST = re.compile(
    r"\b(?:i|we|he|she|they)(?:'ve| have| already| just)* (?:sent|paid|bought|(?:order|book|transferr)ed)\b"
    r"|\b(?:thanks|thank you|thx)(?: \w+){0,2} for \w+ing\b|\bgracias por\b|\bdzieku?j?[ei] za\b"
)
_LEAD_IN = build_alternation("please pls kindly just hi hey ok okay yes then also")
_CALLS_FOR = (
    r"(?<!n't )(?<!not )(?<!dont )(?<!never )(?<!no )\b(?:please|pls|kindly|just|(?:can|could|would|will) you|let'?s"
    r"|go ahead and|(?:want|like|love|need|decided|hoping) to|quiero|quisiera|necesito)"
)
_MAY_WANT = re.compile(
    r"\b(?:please|pls|plz|asap|por favor|prosze|poprosze|quiero|chce|gimme|need|(?:can|could) u|you can|i'?d love"
    r"|i'?ll (?:take|have)|(?:put|sign|switch|get|give|set|count) (?:me|us))\b"
)
_YES = re.compile(rf"\b{build_alternation('yes yeah yep sure ok okay confirm confirmed go_ahead do_it tak si vale')}\b")
_COURTESIES = stems("please pls thanks thank you it that's the my right correct good great fine prosze por favor")
_NO = re.compile(rf"\b{build_alternation('no nope nah not nie dont never wait stop')}\b|n't\b")
_WANTS = re.compile(
    r"(?<!n't )(?<!not )(?<!dont )(?<!no )\b(?:(?:can|could|would) you|you could|(?:i|we) need an?"
    r"|(?:want|(?:i?'?d|would) like|needs?|decided|hoping) to)\b"
    r"(?! (?:know|say|thank|tell|explain|ask|understand)\b)"
)


def asks(sentence: str, words: set[str], *, for_leave: bool) -> bool:
    """With `for_leave`, "can I" counts as a question too."""
    if _QUESTION.search(sentence) or (for_leave and _ASKS_LEAVE.search(sentence)):
        return True
    # A request may follow a question in the same sentence: "what's my balance and send 25 to Paul".
    parts = re.split(r"[,;:]|\b(?:so|but|then|and(?= please| \w+ (?:my|it|\$?\d)))\b", sentence)
    about = [part for part in parts if stems(part) & words]
    return all(_UNMARKED_QUESTION.match(part) or (for_leave and _UNMARKED_LEAVE.match(part)) for part in about)


def declines_or_recalls(sentence: str, words: set[str]) -> bool:
    return all(DECLINED.search(each) or _PAST.search(each) for each in _clauses(sentence) if stems(each) & words)


def calls_for(sentence: str, verbs: str) -> bool:
    """As in "please cancel", "I'd like to cancel", "cancel, please" or "it needs cancelling"."""
    inflected = rf"(?:{verbs})\w{{0,4}}\b"
    return bool(
        re.search(rf"{_CALLS_FOR} (?:{verbs})(?:a?r)?\b|\bneeds? (?:it |to be )?{inflected}", sentence)
        or any(re.match(rf"(?:{verbs}),? (?:please|pls)\b", clause) for clause in _clauses(sentence))
    )


def wants_something(sentence: str) -> bool:
    return bool(_WANTS.search(sentence))


def agrees(said: str) -> bool:
    return bool(_YES.search(said)) and not _NO.search(said)


def only_agrees(said: str, words: set[str]) -> bool:
    """Unlike "ok, but what does it cost"."""
    return agrees(said) and "?" not in said and stems(_YES.sub(" ", said)) <= _COURTESIES | words


def may_be_a_request(sentence: str, verbs: str) -> bool:
    """Only may be, since "order 88 came today" also begins with the verb."""
    opening = rf"(?:{_LEAD_IN} )*(?:{verbs}|{ANY_ACTION})\b"
    return bool(_MAY_WANT.search(sentence)) or any(re.match(opening, clause) for clause in _clauses(sentence))


def _clauses(sentence: str) -> list[str]:
    return [each.strip() for each in re.split(r"[,;]| - |\b(?:so|but|and|now)\b", sentence)]
