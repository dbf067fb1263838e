"""Whether the user asks for an action or only talks of one. Given its values, the model takes it either way."""

import re
from typing import Any, Literal

from ...dialects import neutralise
from ...grounding.lexicon import WEEKDAY, build_alternation, fold_text
from ...messages import ToolSpec
from ...serialization.json_schema import iter_scalars
from . import moods, questions
from .channel import Channel
from .clues import Clues
from .parameters import stems, takes_orders, verbs_of, words_of
from .people import person_keys
from .proposals import Proposal

Intent = Literal["asked", "unclear", "talk"]

# The least likelihood, as a natural log, with which the model must call a message an order or a command.
_ORDER, _COMMAND, _CUED_COMMAND, _WORTH_ASKING = -0.35, -1.0, -2.4, -4.0
_WISH = re.compile(
    r"\b(?:(?:can|could|may) (?:i|we) (?:get|have|order)|(?:i|we)(?:'d like|'d love| want|'ll have|'ll take))"
    r" (?:an?|one|two|three|\d)\b|\b(?:poprosze|zamow|zamawiam|chce zamowic|ponme|quiero (?:una?|pedir))\b"
)
_DOUBTS = build_alternation("""
    maybe might perhaps cancel never_mind not_today not_yet considering thinking_about thinking_of
    as_it_is not_sure_if not_sure_whether quizas cancela moze anuluj""")
_RESERVATION = re.compile(rf"\b{_DOUBTS}\b")
_UNDOING = re.compile(r"\b(?:cancel|delet|remov|clos|terminat|unsubscrib|eras|drop|clear|anul|usun|elimin|borr)")
_SHALL_I = "Shall I go ahead with this:"
_QUOTATION = re.compile(r'["“]([^"”]*)["”]')
_ADDITION = re.compile(r"\b(?:also|too|another|add|as well|tez|jeszcze|tambien|otr[ao])\b")
_LATER = re.compile(rf"\b(?:later|next (?:week|month|{WEEKDAY}))\b")
_TIMES = stems("date datetime day time when at start check schedule due")
_CORRECTION = re.compile(r"\b(?:actually|instead|should (?:have )?be|i meant|oops|change|zamiast|jednak|mejor|en vez)")


def is_a_wish(clues: Clues, spec: ToolSpec) -> bool:
    return takes_orders(spec) and bool(_WISH.search(fold_text(clues.situation.now.said)))


async def intent_of(channel: Channel, clues: Clues, proposal: Proposal, spec: ToolSpec) -> Intent:
    if not clues.is_an_action(spec):
        return "asked"
    said, earlier = fold_text(clues.situation.now.said), clues.situation.earlier
    if _CORRECTION.search(said) and not _ADDITION.search(said) and _was_just_done(spec, clues):
        return "talk"  # doing it again would not undo the first time
    if _is_reported(proposal, said):
        return "talk"
    things = [value for key, value in proposal.arguments.items() if key not in person_keys(spec)]
    words = words_of(things) | (set() if takes_orders(spec) else stems(spec.name))
    if earlier and earlier[-1].answer.endswith(confirmation(proposal)) and moods.only_agrees(said, words):
        return "asked"
    about = _sentences_about(said, words, things)
    adds_nothing = not (about or clues.situation.now.tried or stems(said) & words_of(proposal.arguments))
    if adds_nothing and earlier and not earlier[-1].tried:  # so it answers a question, which may be about this or not
        question = earlier[-1].answer
        if _SHALL_I in question or stems(question) & words:
            return _reply_to(question, said, words)
        about = _sentences_about(fold_text(clues.asked), words, things)
    if not about or is_a_wish(clues, spec):
        return "asked"
    naming = [sentence for sentence in about if stems(sentence) & stems(spec.name)]
    if all(_holds_back(sentence, words, spec) for sentence in (about if takes_orders(spec) else naming or about)):
        return "talk"
    opinion = await _opinion(channel, clues, _sentences_about(fold_text(clues.asked), words, things), spec)
    # Given an id and any request, the model reaches for the tool that needs nothing else.
    is_unnamed = _UNDOING.search(verbs_of(spec)) and not _UNDOING.search(fold_text(clues.asked))
    return "unclear" if opinion == "asked" and is_unnamed else opinion


def confirmation(proposal: Proposal) -> str:
    values = ", ".join(
        f"{key}: {', '.join(map(str, iter_scalars(value)))}" for key, value in proposal.arguments.items()
    )
    action = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", proposal.name).lower()
    return neutralise(f"{_SHALL_I} {action}{values and f' ({values})'}?")


def _reply_to(question: str, said: str, words: set[str]) -> Intent:
    """A yes to our confirmation of some other call does not settle this one."""
    if not moods.agrees(said):
        return "talk"
    return "asked" if _SHALL_I not in question and moods.only_agrees(said, words) else "unclear"


async def _opinion(channel: Channel, clues: Clues, sentences: list[str], spec: ToolSpec) -> Intent:
    """The model's. The less the wording says, the surer it must be."""
    verbs = verbs_of(spec)
    if takes_orders(spec) and person_keys(spec):
        likelihood = await questions.likelihood_of_order(channel, clues.asked)
        return "asked" if likelihood is None or likelihood >= _ORDER else "talk"
    if any(moods.calls_for(each, verbs) or moods.wants_something(each) for each in sentences):
        return "asked"  # it takes a long message for a comment, however plainly that asks
    likelihood = await questions.likelihood_of_command(channel, clues.asked)
    has_a_cue = any(moods.may_be_a_request(each, verbs) for each in sentences)
    if likelihood is None or likelihood >= (_CUED_COMMAND if has_a_cue else _COMMAND):
        return "asked"
    return "unclear" if has_a_cue or likelihood >= _WORTH_ASKING else "talk"


def _sentences_about(said: str, words: set[str], values: list[Any]) -> list[str]:
    for title in (fold_text(leaf) for leaf in iter_scalars(values) if isinstance(leaf, str) and leaf.istitle()):
        said = said.replace(title, title.replace(" ", "_"))  # "Never Let Me Go" declines nothing
    return [sentence.strip() for sentence in re.split(r"(?<=[.?!])\s|\n", said) if stems(sentence) & words]


def _is_reported(proposal: Proposal, said: str) -> bool:
    """Whether the call comes wholly out of someone else's words, such as a text that the user was sent."""
    words = words_of(proposal.arguments)
    own, quoted = stems(_QUOTATION.sub(" ", said)), [stems(each) for each in _QUOTATION.findall(said)]
    return any(each & words and each - words for each in quoted) and bool(own) and not own & words


def _was_just_done(spec: ToolSpec, clues: Clues) -> bool:
    last = clues.situation.last_with_calls
    return last is not None and any(outcome.ran and outcome.call.name == spec.name for outcome in last.tried)


def _own_words(spec: ToolSpec) -> set[str]:
    return stems(spec.name) | (stems("anuluj") if "cancel" in spec.name.lower() else set())


def _holds_back(sentence: str, words: set[str], spec: ToolSpec) -> bool:
    """Whether a sentence asks about the action, doubts, declines or recalls it, or puts it off for later."""
    is_question = moods.asks(sentence, words, for_leave=not takes_orders(spec))  # "can I get a Funghi" orders one
    has_doubts = stems(" ".join(_RESERVATION.findall(sentence))) - _own_words(spec)
    is_declined = moods.declines_or_recalls(sentence, words) and not moods.calls_for(sentence, verbs_of(spec))
    takes_a_time = _TIMES & stems(" ".join(spec.parameters.get("properties", {})))
    return bool(is_question or has_doubts or is_declined or (_LATER.search(sentence) and not takes_a_time))
