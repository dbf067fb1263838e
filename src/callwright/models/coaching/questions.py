"""Small side questions. A model that fumbles a detail inside a call often knows it when asked for it alone."""

import re
from collections.abc import Sequence
from decimal import Decimal

from ...dialects import neutralise
from ...messages import Message, ToolSpec
from ..types import ModelResponse
from .channel import Channel, likelihood, preference
from .grammar import literal

# Each question is a task, the form of a turn, and worked examples that end in their answer.
Question = tuple[str, str, Sequence[tuple[str, ...]]]

_FIT: Question = (
    "Say whether the function gives what the request asks for. Answer Yes or No.",
    "Request: {}\nFunction: {}\nIs this the right function?",
    [
        ("Will it rain in Oslo tomorrow?", "get_weather: Get the weather forecast for a city.", "Yes"),
        (
            "How long is the flight from Paris to Rome?",
            "get_flight_price: Get the price of a flight between two cities.",
            "No",
        ),
        ("Wyślij paczkę do Marii.", "send_parcel: Send a parcel to a person.", "Yes"),
        ("Why is Moby Dick so famous?", "book_author: Find the author of a book.", "No"),
        ("What is the surface area of a cube with side 3?", "cube_volume: Calculate the volume of a cube.", "No"),
        (
            "I borrowed $9000 at 4% for 5 years. What do I owe each month?",
            "loan_payment: Calculate the monthly payment of a loan.",
            "Yes",
        ),
    ],
)
_TOTAL: Question = (
    "Write the total that the request means, as one number or a sum of its numbers.",
    "{}\nTotal {}:",
    [
        ("I have 3 boxes and I am getting 2 more. What will shipping cost?", "boxes", "3 + 2"),
        ("Book 4 seats, I am 61 years old.", "seats", "4"),
        ("I had 90 litres but used 15. What is the rest worth?", "litres", "90 - 15"),
        ("Price of 250 grams? I paid 12 dollars last time.", "grams", "250"),
        ("Mam 40 godzin i jeszcze 6 dodatkowych. Ile zarobię?", "hours", "40 + 6"),
    ],
)
_CHOICE: Question = (
    'Translate the message if need be, and say which option it names, or "not given".',
    "Message: {}\nWhich {} ({})?",
    [
        ("Poproszę dużą kawę.", "size", "small, medium, large", "large"),
        ("How much is a coffee?", "size", "small, medium, large", "not given"),
        ("Quiero la camisa roja.", "colour", "blue, red, green", "red"),
        ("Ile kosztują 3 koszule?", "colour", "blue, red, green", "not given"),
        ("Find me a flight with the cheapest seats.", "cabin", "economy, business", "economy"),
    ],
)
_MESSAGE: Question = (
    "Say what kind of message this is: order, question, remark or cancel.",
    "{}",
    [
        ("Hi, I'm Ida Berg. A double room please.", "order"),
        ("Ida Berg here. Is the Blue Suite quiet?", "question"),
        ("Soy Eva Paz. El Café Bombón de ayer estaba frío.", "remark"),
        ("Can you put two lattes under Omar Aziz?", "order"),
        ("Ile kosztuje Tiramisu? Tu Ewa Lis.", "question"),
        ("Colę dla Piotra Kota.", "order"),
        ("I'm Tom Reed, I might book a taxi later.", "remark"),
        ("Mi número es 7, ¿me traes una Fanta?", "order"),
        ("This is Al Ray. Cancel my Big Mac.", "cancel"),
        ("My sister Mia Fox loves your Caesar Salad.", "remark"),
    ],
)
_COMMAND: Question = (
    "Say what kind of message this is: command, question or comment.",
    "{}",
    [
        ("Please close my account 4410.", "command"),
        ("The parcel 7731 came on time, thanks.", "comment"),
        ("Can you renew my permit P19?", "command"),
        ("I'm thinking of selling my 20 shares.", "comment"),
        ("Is it free to return the lamp", "question"),
        ("The lamp is broken, I want my money back.", "command"),
        ("My brother paid 80 to Lena last month.", "comment"),
        ("Usuń moje konto 52.", "command"),
        ("Your gold tier seems pricey.", "comment"),
        ("Necesito pagar 30 a Luz.", "command"),
        ("not sure if I should reset the router", "comment"),
        ("15 to Ida pls", "command"),
    ],
)
_NAME: Question = (
    "Say what the words name: a person, a place, a thing or other.",
    "{}",
    [
        ("Ida Berg", "person"),
        ("San Diego", "place"),
        ("Caesar Salad", "thing"),
        ("Omar", "person"),
        ("French", "other"),
        ("Zofia Lis", "person"),
        ("Easter Monday", "other"),
    ],
)
_ENGLISH: Question = (
    "Translate the message into English.",
    "{}",
    [
        ("Poproszę dużą kawę i 2 czerwone kubki.", "A large coffee and 2 red mugs, please."),
        ("¿Cuánto cuesta la camisa verde?", "How much is the green shirt?"),
    ],
)
_BASE_FORM: Question = (
    "Give the Polish name in its dictionary form.",
    "dla {}",
    [
        ("Piotra Zielińskiego", "Piotr Zieliński"),
        ("Marii Wiśniewskiej", "Maria Wiśniewska"),
        ("Adama Kubiaka", "Adam Kubiak"),
    ],
)
_ENDINGS = {
    "ie(?:go|mu)": ["i"],
    "(?<=[cdmnrt])k(?:a|owi)": ["ek"],
    "(?<=[^aeiouyąęó])([kłcr])(?:a|owi)": [r"\1", r"e\1"],  # Piotra, Pawłowi
    "owi": [""],
    "ego": ["y"],
    "(?<=[kg])iej": ["a"],
    "ii": ["ia"],
    "(?<=[sncz])i": ["ia"],
    "[iy]": ["a"],
    "ia": ["ia"],
    "a": [""],
}


async def odds_of_fit(channel: Channel, request: str, spec: ToolSpec) -> float | None:
    reply = await _ask(channel, _FIT, [request, f"{spec.name}: {spec.description[:300]}"], limit=1)
    return preference(reply, "Yes", "No")


async def odds_of_choice(channel: Channel, request: str, key: str, options: str, value: str) -> float | None:
    """The log-odds that the request means `value`, in whatever words, and does not leave the choice open."""
    reply = await _ask(channel, _CHOICE, [request, key, options[:300]], limit=1)
    listed = reply.logprobs[0]["top_logprobs"] if reply.logprobs else ()
    starts = (entry["token"] for entry in listed if entry["token"] and value.lower().startswith(entry["token"].lower()))
    return preference(reply, next(starts, value), "not")


async def likelihood_of_order(channel: Channel, request: str) -> float | None:
    return likelihood(await _ask(channel, _MESSAGE, [request], limit=1), "order")


async def likelihood_of_command(channel: Channel, request: str) -> float | None:
    return likelihood(await _ask(channel, _COMMAND, [request], limit=1), "command")


async def likelihood_of_person(channel: Channel, name: str) -> float | None:
    return likelihood(await _ask(channel, _NAME, [name], limit=1), "person")


async def in_english(channel: Channel, request: str) -> str:
    """A rough translation. It garbles names and figures, but is good on plain words."""
    return (await _ask(channel, _ENGLISH, [request[-400:]], limit=64)).raw_text


async def total(channel: Channel, request: str, key: str, figures: list[str]) -> Decimal | None:
    """The sum that the request means, if it means one. The model picks the terms, and we add them up."""
    grammar = f'root ::= figure ((" + " | " - ") figure)*\nfigure ::= {" | ".join(map(literal, figures))}'
    reply = await _ask(channel, _TOTAL, [request, key], grammar, limit=48)
    signed = re.findall(r"(?:^|([-+]) )(\d+(?:\.\d+)?)", reply.raw_text)
    terms = [term for _, term in signed]
    if len(terms) < 2 or any(terms.count(term) > figures.count(term) for term in terms):
        return None
    return sum((Decimal(sign + term) for sign, term in signed), Decimal())


async def base_form(channel: Channel, name: str, request: str) -> str:
    """A Polish name out of its case. The endings allow a few readings, and the model picks one."""
    readings = (_nominatives(word) if re.search(rf"\b{word}\b", request) else [word] for word in name.split())
    words = (f"({' | '.join(map(literal, each))})" for each in readings)
    return (await _ask(channel, _BASE_FORM, [name], "root ::= " + ' " " '.join(words), limit=32)).raw_text


def _nominatives(word: str) -> list[str]:
    for bent, endings in _ENDINGS.items():
        if re.search(f"..{bent}$", word):
            return [re.sub(f"{bent}$", ending, word) for ending in endings]
    return [word]


async def _ask(
    channel: Channel, question: Question, about: list[str], grammar: str = "", *, limit: int
) -> ModelResponse:
    task, form, examples = question
    messages = [Message("system", task)]
    for *given, answer in examples:
        messages += [Message("user", form.format(*given)), Message("assistant", answer)]
    messages.append(Message("user", neutralise(form.format(*about))))
    return await channel.send(messages, grammar=grammar, limit=limit)
