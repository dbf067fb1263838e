"""The top-level domains that make a bare dotted name a host: example.com is one, and report.pdf is not."""

_COUNTRY_DOMAINS = """
    ac ad ae af ag ai al am ao aq ar as at au aw ax az ba bb bd be bf bg bh bi bj bm bn bo br bs bt bw by bz ca cc cd
    cf cg ch ci ck cl cm cn co cr cu cv cw cx cy cz de dj dk dm do dz ec ee eg er es et eu fi fj fk fm fo fr ga gb gd
    ge gf gg gh gi gl gm gn gp gq gr gs gt gu gw gy hk hm hn hr ht hu id ie il im in io iq ir is it je jm jo jp ke kg
    kh ki km kn kp kr kw ky kz la lb lc li lk lr ls lt lu lv ly ma mc md me mg mh mk ml mm mn mo mp mq mr ms mt mu mv
    mw mx my mz na nc ne nf ng ni nl no np nr nu nz om pa pe pf pg ph pk pl pm pn pr ps pt pw py qa re ro rs ru rw sa
    sb sc sd se sg sh si sk sl sm sn so sr ss st su sv sx sy sz tc td tf tg th tj tk tl tm tn to tr tt tv tw tz ua ug
    uk us uy uz va vc ve vg vi vn vu wf ws xk xx ye yt za zm zw
"""
_GENERIC_DOMAINS = """
    com net org edu gov mil int info biz pro mobi asia app dev xyz top site online shop store club cloud tech website
    space live link click icu vip fun buzz work world today news blog page wiki network email ninja agency digital
    onion example invalid test localhost internal
"""
_FILE_EXTENSIONS = "ac am cc in md mk ml mm mo pm ps py rs sh so tf"

COUNTRY_CODES = frozenset(_COUNTRY_DOMAINS.split())
_HOST_SUFFIXES = COUNTRY_CODES.union(_GENERIC_DOMAINS.split()).difference(_FILE_EXTENSIONS.split())


def has_known_domain(host: str) -> bool:
    """Whether `host` ends in a top-level domain. One with a look-alike character counts as known."""
    name, _, suffix = host.rstrip(".").lower().rpartition(".")
    if not name:
        return suffix == "localhost"
    is_mixed_script = not suffix.isascii() and len(suffix) <= 4 and any(map(str.isascii, suffix))
    return suffix in _HOST_SUFFIXES or suffix.startswith("xn--") or is_mixed_script


def has_internationalized_domain(host: str) -> bool:
    """Whether the last of several labels is a word with no ASCII character, as in example.рф."""
    name, _, suffix = host.rstrip(".").rpartition(".")
    is_non_ascii_word = len(suffix) > 1 and suffix[0].isalpha() and not any(map(str.isascii, suffix))
    return is_non_ascii_word and any(map(str.isalpha, name))


def is_host_name(host: str) -> bool:
    return has_known_domain(host) or has_internationalized_domain(host)
