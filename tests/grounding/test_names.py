from string import ascii_lowercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.grounding import Sources
from callwright.grounding.names import TokenIndex
from callwright.messages import Message, create_runtime_message
from tests.support.histories import build_exchange


def build_sources(text):
    return Sources("", [Message("user", text)])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Zamów pizzę dla Jana Nowaka.", "Jan Nowak"),
        ("Please order for Jana Nowaka", "Jan Nowak"),
        ("Wyślij Annie Kowalskiej", "Anna Kowalska"),
        ("dla Marka", "Marek"),
        ("dla Jana", "Jan"),
        ("dla Daniela Costy", "Daniel Costa"),
        ("Zaproś Annę Kowalską", "Anna Kowalska"),
        ("Przelej Adamowi", "Adam"),
        ("Janowi Kowalskiemu", ["Jan Kowalski", "Janowi Kowalski"]),
        ("z Rzymu, w Rzymie", "Rzym"),
        ("do Warszawy, potem w Berlinie", ["Warszawa", "Berlin"]),
        ("na ul. Długiej 5", "Długa 5"),
        ("2 Pepperoni Pizzas", "Pepperoni Pizza"),
        ("z Pawłem Wiśniewskim", "Paweł Wiśniewski"),
        ("dla Agnieszki Nowak", "Agnieszka Nowak"),
        ("o Piotrze i Kasi", ["Piotr", "Kasia"]),
        ("dla Jerzego Zająca", "Jerzy Zając"),
        ("do Krakowa, a potem w Warszawie i Łodzi", ["Kraków", "Warszawa", "Łódź"]),
        ("w Poznaniu i Gdańsku", ["Poznań", "Gdańsk"]),
        ("soy JOSE GARCIA", "José García"),
        ("Jose\u0301 Garci\u0301a", "jose garcia"),
        ("für Jürgen Weiß", "Jurgen Weiss"),
        ("Nowak Jan", "Jan Nowak"),
        ("My first name is Jan and my last name is Nowak.", "Jan Nowak"),
        ("It's Mary O’Brien's order", "Mary O'Brien"),
        ("for John F. Kennedy", "John F Kennedy"),
        ("two Margheritas and sandwiches", {"a": "Margherita", "b": ["sandwich"]}),
        ("для Ивана Петрова", "Иван Петров"),
        ("请给王小明下单", "王小明"),
        ("Write to Jan.Nowak@example.com.", "jan.nowak@example.com"),
        ("order ord-1042, please", ["ORD-1042", "1042", 1042]),
        ("12 Main Street in Springfield", "12 Main Street, Springfield"),
        ("ul. Długa 5, Kraków", "Długa 5 Kraków"),
        ("call +48 600 123 456", "+48600123456"),
        ("My customer id is 0.", [0, "0"]),
        ("send 1.250,50 €", 1250.5),
        ("My card says customer no. 0. Could you check?", 0),
        ("round to 3 decimal places", 3),
        ("two pizzas", 2),
        ("1200 and 800 points", 2000),
        ("15% off", [15, 0.15]),
        ("dla Jerzego Gołębia", "Jerzy Gołąb"),
        ("tres lápices", "lápiz"),
        ("order a7731", "A-7731"),
        ("to PL61 1090 1014 0000, please", "PL61109010140000"),
        ("anything", [None, True, []]),
    ],
)
def test_missing_value_in_user_message_is_empty(text, value):
    assert build_sources(text).missing(value) == []


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("I want a pizza.", "John Doe"),
        ("I am John", "John Doe"),
        ("Jestem Jan", "Jane"),
        ("Jestem Jane", "Jan"),
        ("Jestem Jan", "Janusz"),
        ("dla Jana Nowaka", "Jan Nowicki"),
        ("dla Jana Nowakowskiego", "Jan Nowak"),
        ("dla Anny Kowalskiej", "Anna Kowalski"),
        ("This is Paula Smith", "Paul Smith"),
        ("Soy Daniela", "Daniel"),
        ("Send $50 to Daniela Costa", "Daniel Costa"),
        ("Send $50 to Daniela Costa", "daniel costa"),
        ("Wyślij 50 zł dla Daniela Costa", "Daniel Costa"),
        ("Pay Ivana Petrova", "Ivan Petrov"),
        ("Pay Lucas", "luca"),
        ("Pay Anna Williams", "Anna William"),
        ("Do Daniela a favour", "Daniel"),
        ("Pedro o Annie", "Anna"),
        ("I am Jones", "Jon"),
        ("I am Mario", "Maria"),
        ("Jan Nowak and Anna Kowalska", "Jan Kowalska"),
        ("Jan Nowak, Anna Kowalska", "Anna Nowak"),
        ("Jan Nowak\nAnna Kowalska", "Anna Nowak"),
        ("Anna, Marek", "Marek Anna"),
        ("김민수", "김민서"),
        ("Hello, there", ""),
        ("Hello, there", " , "),
        ("jan.nowak@example.com", "jan.nowak@example.co"),
        ("jan.nowak@example.com", "nowak@example.com"),
        ("józef@example.com", "jozef@example.com"),
        ("order ORD-1042", "ORD-1043"),
        ("order ORD-1042-B", "ORD-1042"),
        ("order 1042", "104"),
        ("to PL61 1090 1014 0000", "PL61109010410000"),
        ("agent 7", "007"),
        ("order 1042", 1040),
        ("send 12.6", 13),
        ("send 50", -50),
        ("send 4,250", 250),
        ("I want a pizza.", 0),
    ],
)
def test_missing_value_not_in_user_message_is_listed(text, value):
    assert build_sources(text).missing(value) == [str(value)]


def test_missing_nested_value_lists_only_absent_parts():
    assert build_sources("Ann and Bob, 3 each").missing({"to": ["Ann", "Eve"], "n": 4}) == ["Eve", "4"]


def test_missing_value_in_result_is_sourced():
    result = '[{"firstName": "Zo\\u00eb", "lastName": "Ray", "id": 71}, {"name": "Paula Lee"}]'
    values = ["Zoe Ray", 71, "Paula Lee", "Zoe Lee", "Paul Lee", 2]
    assert Sources("", build_exchange(result)).missing(values) == ["Zoe Lee", "Paul Lee", "2"]


def test_missing_name_completed_by_search_is_sourced():
    assert not Sources("", build_exchange("Found Jan Nowak", {"query": "Nowak"})).missing("Jan Nowak")


def test_missing_name_from_model_or_runtime_is_listed():
    messages = [
        Message("assistant", "Are you John Doe?"),
        create_runtime_message("John Doe was not given."),
        *build_exchange("John Doe was not given.", status="refused"),
        *build_exchange("No customer John Doe", {"name": "John Doe"}, "error"),
        *build_exchange("Hello, John Doe", {"first": "john", "last": "doe"}),
    ]
    assert Sources("", messages).missing("John Doe") == ["John Doe"]


@given(st.text(max_size=30), st.from_regex(r"[A-ZŁ][a-ząéü]{1,9}( [A-Z][a-z]{1,9}){0,2}", fullmatch=True))
def test_missing_verbatim_name_is_always_sourced(text, name):
    assert not build_sources(f"{text} {name}.").missing(name)
    assert build_sources("").missing(text) == [text]


# Each pair is two people, although the first name is also an inflection of the second.
FIRST_NAMES = [
    ("Daniela", "Daniel"), ("Paula", "Paul"), ("Petra", "Peter"), ("Alexandra", "Alexander"), ("Jana", "Jan"),
    ("Annie", "Anna"), ("Anne", "Anna"), ("Marie", "Maria"), ("Lucas", "Luca"), ("Andres", "Andre"),
]  # fmt: skip
SURNAMES = ["Costa", "Smith", "Nowak", "García", "Lee"]
OTHER_WORDS = [
    *["send", "$50", "to", "the", "please", "2", "two", ",", ".", "para", "envía", "für", "bitte"],
    *["wyślij", "zł", "proszę", "pizzę", "do", "z", "w", "o", "i"],
]
GOVERNING_WORDS = ["dla", "od", "przez", "przy", "для"]


def build_text_strategy(words):
    return st.lists(st.sampled_from(words), max_size=6).map(" ".join)


ANY_TEXT = build_text_strategy(OTHER_WORDS + GOVERNING_WORDS)


@given(ANY_TEXT, st.sampled_from(FIRST_NAMES), st.sampled_from(SURNAMES), ANY_TEXT)
def test_missing_other_person_with_any_surrounding_words_is_listed(before, first_names, surname, after):
    stated, other = (f"{first_name} {surname}" for first_name in first_names)
    assert build_sources(f"{before} {stated} {after}").missing([stated, other]) == [other]


@given(ANY_TEXT, st.sampled_from(FIRST_NAMES), ANY_TEXT)
def test_missing_other_first_name_without_governing_word_is_listed(before, first_names, after):
    stated, other = first_names
    assert build_sources(f"{before} pay {stated} {after}").missing([stated, other]) == [other]


@given(ANY_TEXT, ANY_TEXT)
def test_missing_inflected_full_name_with_any_surrounding_words_is_sourced(before, after):
    assert build_sources(f"{before} Jana Nowaka {after}").missing("Jan Nowak") == []


def test_missing_names_with_shared_words_reads_tokens_linearly(monkeypatch):
    names = [f"{first}anna {last}berg" for first in ascii_lowercase for last in ascii_lowercase]
    positions = []
    get_token = TokenIndex._get_token

    def record_position(self, position):
        positions.append(position)
        return get_token(self, position)

    monkeypatch.setattr(TokenIndex, "_get_token", record_position)
    assert build_sources(", ".join(names)).missing(names) == []
    assert len(positions) <= 3 * len(names)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Pay Ann Lee-Park", "Ann Lee"),
        ("pay ann lee\u2011park", "Ann Lee"),
        ("PAY ANN LEE-PARK", "Ann Lee"),
        ("Pay Mary-Ann Lee", "Ann Lee"),
        ("Pay Ann-Marie", "Ann"),
        ("Pay Ban Ki-moon", "Ban Ki"),
        ("Pay O'Brien", "Brien"),
        ("dla Anny Nowak-Kowalskiej", "Anna Nowak"),
        ("My name is Ann, last name is Lee-Park", "Ann Lee"),
    ],
)
def test_missing_part_of_compound_name_is_reported(text, value):
    assert build_sources(text).missing(value) == [value]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Pay Ann Lee-Park", ["Ann Lee-Park", "Ann Lee Park", "Ann"]),
        ("Pay Ann Lee-Park and Ann Lee", "Ann Lee"),
        ("Ann Lee - Park Street", "Ann Lee"),
        ("ANN LEE'S order", "Ann Lee"),
        ("a Paris-based flight, JFK-LAX", ["Paris", "JFK", "LAX"]),
        ("My name is Ann, last name is Lee-Park", "Ann Lee-Park"),
    ],
)
def test_missing_whole_compound_or_separable_part_is_found(text, value):
    assert build_sources(text).missing(value) == []
