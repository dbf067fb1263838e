"""The coach's feature flags."""

from ...errors import ConfigError

LEVERS = {
    "grammar": "calls are decoded under a grammar built from the schemas",
    "relevance": "a call is dropped when the model doubts that its tool fits",
    "guesses": "a call with a made-up required value waits for a look-up, or for the user",
    "unasked": "a call is asked for again without the options and embellishments that nobody gave",
    "mentions": "a call is asked for again with the choices and switches that the user named",
    "copies": "a call is asked for again with text as the user wrote it, and dates as the tool wants them",
    "coverage": "look-ups that the request asks for and the draft leaves out are added",
    "people": "calls are drafted again for the people whom the request names",
    "intent": "an action is dropped when the message only talks of it, and put to the user when that is unclear",
    "translation": "a request in another language is translated, to see which choice it names",
    "totals": "a number given in parts is added up",
    "names": "a Polish name is put back in its dictionary form",
    "chains": "after results, the model may add the calls that needed them",
}


def parse_lever_names(text: str, source: str) -> frozenset[str]:
    """Parse lever names separated by commas or spaces. `source` is the setting to name in an error."""
    names = frozenset(text.lower().replace(",", " ").split())
    if unknown := names - LEVERS.keys():
        raise ConfigError(f"{source} names {', '.join(sorted(unknown))}. The levers are {', '.join(LEVERS)}.")
    return names
