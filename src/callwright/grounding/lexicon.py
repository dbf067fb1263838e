"""The words around numbers in English, Polish, Spanish, German and (partly) French, as `fold_text` spells them."""

import re
import unicodedata
from typing import Any, cast


class _FoldingTable(dict[int, str]):
    """A `str.translate` table that computes each entry on first use."""

    def __missing__(self, code_point: int) -> str:
        character = chr(code_point)
        if character.isdecimal():
            character = str(int(character))
        elif unicodedata.category(character) == "Zs":
            character = " "
        elif code_point < 0x2000:
            character = unicodedata.normalize("NFD", character.lower())[0]
        return self.setdefault(code_point, character)


_FOLDING_TABLE = _FoldingTable(str.maketrans(dict(zip("łŁøØđĐß−–‑’，．％", "lloodds---',.%", strict=True))))


def fold_text(text: str) -> str:
    """Return `text` in lower case without accents. The length is unchanged, so offsets stay valid."""
    if text.isascii():
        return text.lower()
    return text.translate(_FOLDING_TABLE)


class _LazyPattern:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(re.compile(self.pattern), name))


def compile_lazily(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` on first use. Line breaks and their indentation are removed; other spaces are significant."""
    return cast("re.Pattern[str]", _LazyPattern(re.sub(r"\n *", "", pattern)))


def compile_suffix(pattern: str) -> re.Pattern[str]:
    """Like `compile_lazily`, but anchored at the end of the text."""
    return compile_lazily(rf"(?:{pattern})\Z")


def build_alternation(words: str) -> str:
    """Return a pattern that matches any of `words`. An underscore joins the words of a phrase."""
    return "(?:{})".format("|".join(sorted(words.split(), key=len, reverse=True)).replace("_", " "))


def _parse_table(rows: str) -> dict[str, int]:
    """Map each word to its value, from rows of the form "value word word;"."""
    return {word: int(value) for value, *words in map(str.split, rows.split(";")) for word in words}


WORD_END = r"(?![a-z])"
CONNECTOR = build_alternation("to and do i a al y y_el bis und au et")

NUMBERS = _parse_table("""
    0 zero cero; 1 one jeden jedna jedno jednego un uno una ein eine einen eins;
    2 two dwa dwie dwoch dwoma dos zwei; 3 three trzy trzech tres drei;
    4 four cztery czterech cuatro vier; 5 five piec pieciu cinco funf; 6 six szesc szesciu seis sechs;
    7 seven siedem siedmiu siete sieben; 8 eight osiem osmiu ocho acht;
    9 nine dziewiec dziewieciu nueve neun; 10 ten dziesiec dziesieciu diez zehn;
    11 eleven jedenascie once elf; 12 twelve dozen dwanascie tuzin doce docena zwolf dutzend;
    13 thirteen trzynascie trece dreizehn; 14 fourteen czternascie catorce vierzehn;
    15 fifteen pietnascie quince funfzehn; 16 sixteen szesnascie dieciseis sechzehn;
    17 seventeen siedemnascie diecisiete siebzehn; 18 eighteen osiemnascie dieciocho achtzehn;
    19 nineteen dziewietnascie diecinueve neunzehn; 20 twenty dwadziescia dwudziestu veinte zwanzig;
    21 veintiuno veintiun; 22 veintidos; 23 veintitres; 24 veinticuatro; 25 veinticinco; 26 veintiseis;
    27 veintisiete; 28 veintiocho; 29 veintinueve; 30 thirty trzydziesci treinta dreisig dreissig;
    40 forty czterdziesci cuarenta vierzig; 50 fifty piecdziesiat cincuenta funfzig;
    60 sixty szescdziesiat sesenta sechzig; 70 seventy siedemdziesiat setenta siebzig;
    80 eighty osiemdziesiat ochenta achtzig; 90 ninety dziewiecdziesiat noventa neunzig;
    100 hundred sto stu cien ciento hundert; 200 dwiescie doscientos; 300 trzysta trescientos;
    400 czterysta cuatrocientos; 500 piecset quinientos; 600 szescset seiscientos;
    700 siedemset setecientos; 800 osiemset ochocientos; 900 dziewiecset novecientos""")
SCALES = _parse_table("""
    3 thousand thousands grand tys tysiac tysiace tysiecy tysiaca mil tausend tsd;
    6 million millions mln mio milion miliona miliony milionow millon millones millionen;
    9 billion billions bn mld mrd miliard miliarda miliardy miliardow milliard milliards milliarde milliarden
    mil_millones; 12 trillion bln bilion biliona biliony bilionow billon billones billionen""")
LETTER_SCALES = {"k": 3, "m": 6, "mm": 6, "b": 9, "t": 12}  # or kelvins, metres, bytes, tonnes
COMPOUND = build_alternation("""ein eins zwei drei vier funf sechs sieben acht neun zehn elf zwolf sechzehn siebzehn
    dreizehn vierzehn funfzehn achtzehn neunzehn zwanzig dreisig dreissig vierzig funfzig sechzig siebzig
    achtzig neunzig hundert tausend""")

SYMBOL = "[$€£¥₹]"
CURRENCY = build_alternation("""usd eur pln gbp chf mxn jpy cad aud dollar dollars bucks euro euros zl zloty zlote
    zlotych zlotys dolar dolary dolarow dolara dolares peso pesos franken yen""")
CENTS = build_alternation("cent cents ct gr grosz grosze groszy centimos centavos pence")
PERCENT = build_alternation("percent per_cent pct percentage procent procenta proc por_ciento prozent pour_cent")
# The factor to the next smaller unit, so that "2 years" equals "24 months".
UNIT_FACTORS = _parse_table("1000 km kg; 60 hours horas godziny; 12 years lata anos; 7 weeks tygodnie semanas")
UNIT = build_alternation(f"""{" ".join(UNIT_FACTORS)} points pts loyalty_points punkty punktow pkt puntos punkte
    punkten units miles cm mph degrees stopni stopnie grados grad minutes minut minutos minuten days dni dias tage""")
MONTH = build_alternation("""january february march april may june july august september october november december
    jan feb mar apr jun jul aug sep sept oct nov dec stycznia lutego marca kwietnia maja czerwca lipca
    sierpnia wrzesnia pazdziernika listopada grudnia styczen luty marzec kwiecien maj czerwiec lipiec
    sierpien wrzesien pazdziernik listopad grudzien styczniu lutym marcu kwietniu maju czerwcu lipcu
    sierpniu wrzesniu pazdzierniku listopadzie grudniu enero febrero marzo abril mayo junio julio agosto
    septiembre octubre noviembre diciembre januar februar marz mai juni juli oktober dezember okt dez sty lut kwi
    cze wrz paz gru ene abr dic janvier fevrier mars avril juin juillet aout septembre octobre novembre decembre""")
WEEKDAY = build_alternation("""monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat sun
    poniedzialek wtorek sroda srode czwartek piatek sobota sobote niedziela niedziele lunes martes miercoles jueves
    viernes sabado domingo""")
WHEN = rf"(?:at|on|the|by|due|from|until|o|od|do|el|dia|um|am|ab|bis|le|des|(?<!es )de|{WEEKDAY})"
YEAR = build_alternation("in since year w en ano im jahr seit q1 q2 q3 q4")
LABEL = build_alternation("reply press step option method tip krok opcja sposob paso opcion metodo schritt etape")

# Unambiguous words may be up to three words before the number: "rounded up, that is 320".
ABOUT = build_alternation("""about around circa ca some close_to near okolo ok mniej_wiecej blisko jakies grubsza
    granicach rzedu unos unas alrededor_de cerca_de en_torno_a mas_o_menos etwa rund ungefahr gerundet
    environ pres_de""")
ABOUT += r"|(?:app?rox|rough|round(?:ed|ing|s)|estimat|przybliz|zaokragl|redonde|rond[ae])[a-z.,']*(?: [a-z.,']+){0,3}"
OVER = build_alternation("""over above more_than at_least upwards_of exceeds ponad powyzej przeszlo wiecej_niz mas_de
    supera superan uber mehr_als gut plus_de""")
UNDER = build_alternation("""almost nearly under below less_than shy_of prawie niemal niecale niespelna ponizej
    mniej_niz casi menos_de fast knapp unter weniger_als presque moins_de""")
NEGATIVE = build_alternation("""overdrawn negative below in_debt in_the_red owed owing due dr minus outstanding debit
    ponizej na_minusie mrozu ujemne bajo menos moins negativo en_negativo unter im_minus im_soll
    down dropped fell fallen colder en_contra debet spadla spadnie spadek bajado bajara""")
ENGLISH = compile_lazily(rf"\b{build_alternation('the is are you your of have it and for that with my this please')}\b")
