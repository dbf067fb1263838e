"""Whether the user wants a call at all. Offered a tool, a small model calls it on almost anything."""

import re

from ...grounding.lexicon import fold_text
from ...messages import ToolSpec
from ...serialization.json_schema import iter_scalars
from . import questions
from .channel import Channel
from .clues import Clues, is_number
from .guesses import guessed
from .intent import is_a_wish
from .leftovers import Leftovers
from .moods import DECLINED, agrees
from .parameters import choices_of, is_look_up, property_of, says_it_only_looks, stems, subject_of, takes_code, words_of
from .people import person_keys
from .proposals import Proposal

# The log-odds of "Yes, this tool fits" that a call needs, by what else speaks for it.
_LENIENT, _USUAL, _UNRELATED = -1.15, -0.7, 0.65
_EMPTY_WORDS = stems("that this their there from with have your when what about")
_OPEN_QUESTION = re.compile(r"\W*(?:what|who|where|when|why|which|how)\b", re.IGNORECASE)
_SAME = re.compile(r"\b(?:same again|the same|try again|to samo|jeszcze raz|lo mismo|otra vez)\b")
_ANOTHER = re.compile(r"\b(?:another|one more|a second|jeszcze jed\w+|kolejn\w+|drug[aie]|otr[ao]|un[ao] mas)\b")


async def fits(channel: Channel, clues: Clues, proposal: Proposal, spec: ToolSpec) -> bool:
    subject = subject_of(spec)
    if subject & stems(" ".join(DECLINED.findall(fold_text(clues.situation.now.said)))):
        return False  # "don't order yet"
    named = subject & stems(clues.asked)
    if takes_code(spec) or 2 * len(named) > len(subject):
        return True
    if (clues.is_an_action(spec) and is_a_wish(clues, spec)) or names_a_choice(proposal, spec, clues):
        return True
    used = (outcome.call.name for exchange in clues.situation.earlier for outcome in exchange.tried)
    if spec.name in used and words_of(proposal.arguments) & stems(clues.situation.now.said):
        return True  # a follow-up makes no sense alone: "and if I were gold?"
    odds = await questions.odds_of_fit(channel, clues.asked, spec)
    if odds is None or named:
        return odds is None or odds > _LENIENT
    if _OPEN_QUESTION.match(clues.asked) and not _is_in_its_terms(proposal, spec, clues):
        return odds > _UNRELATED
    # A request to act seldom has the tool's words: "send", "put" and "make it" all place an order.
    is_plain = clues.is_english and says_it_only_looks(spec) and not person_keys(spec)
    return odds > (_USUAL if is_plain else _LENIENT)


def is_named(spec: ToolSpec, clues: Clues) -> bool:
    """Whether the request has a word of the tool's name that this turn's calls do not account for."""
    done = stems(" ".join(outcome.call.name for outcome in clues.situation.now.tried))
    return not stems(clues.asked).isdisjoint(subject_of(spec) - done)


def _is_in_its_terms(proposal: Proposal, spec: ToolSpec, clues: Clues) -> bool:
    """Whether the request names a parameter or a choice, or gives the numbers that are all the tool takes."""
    values = list(iter_scalars(proposal.arguments))
    return (
        is_look_up(spec)
        or (all(map(is_number, values)) and not clues.lacks(values))
        or any(map(clues.names, proposal.arguments))
        or any(choices_of(property_of(spec, key)) and clues.names(value) for key, value in proposal.arguments.items())
    )


def names_a_choice(proposal: Proposal, spec: ToolSpec, clues: Clues) -> bool:
    keys = proposal.arguments.keys() & spec.parameters.get("required", ())
    return any(clues.names_choice(choice) for key in keys for choice in choices_of(property_of(spec, key)))


def has_footing(proposal: Proposal, spec: ToolSpec, clues: Clues) -> bool:
    """Whether the request has anything to do with a call: its values, one of its choices, or the tools' words."""
    heard = {word for word in stems(clues.asked) | clues.translated if len(word) > 3} - _EMPTY_WORDS
    is_picked = any(clues.names(v) and stems(str(v)) != stems(clues.asked) for v in iter_scalars(proposal.arguments))
    is_sound = not guessed(proposal, clues) and (is_picked or (clues.situation.earlier and "?" in clues.asked))
    spare = Leftovers(clues, [])
    is_personal = any(map(person_keys, clues.request.tools)) and (clues.people.names or spare.names or spare.things)
    return bool(heard & clues.jargon or is_sound or is_personal) or names_a_choice(proposal, spec, clues)


def is_stale(write: Proposal, spec: ToolSpec, clues: Clues) -> bool:
    """Whether a write only repeats an earlier turn's, as the model would on "Thanks for the Margherita!"."""
    now, words = clues.situation.now, words_of(write.arguments)
    said = fold_text(now.said)
    fresh = stems(" ".join([said, *(outcome.result.text for outcome in now.tried)]))
    fresh |= words_of([value for key, value in write.arguments.items() if choices_of(property_of(spec, key))])
    wants_more = _SAME.search(said) or (_ANOTHER.search(said) and stems(said) & (words | stems(spec.name)))
    if wants_more and not said.rstrip().endswith("?"):
        return False
    if clues.situation.earlier and words and not fresh & (words | stems(spec.name)) and not agrees(said):
        return True  # every value is from an earlier message
    return any(
        outcome.call.name == write.name and not fresh & (words - words_of(outcome.arguments) if outcome.ran else words)
        for exchange in clues.situation.earlier
        for outcome in exchange.tried
        if words and exchange.said != now.said
    )
