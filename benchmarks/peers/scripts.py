"""The replies of the scripted model. A prompt such as "chain 50" names a script and its size."""

from typing import NamedTuple

from .workloads import calculate_bucks, read_page, save_text


class Call(NamedTuple):
    name: str
    arguments: dict
    result: str  # what the client must send back


class Script(NamedTuple):
    steps: list[list[Call]]  # the calls of call reply before the answer
    answer: tuple[str, ...] = ("You ", "have ", "2.00 ", "bucks.")  # as its deltas
    min_tool_count: int = 1  # that call request must offer
    delay: float = 0  # seconds before call reply
    call_delay: float = 0  # seconds after call streamed call
    text_delay: float = 0  # seconds after call text delta


def build_call(function, **arguments):
    return Call(function.__name__, arguments, function(**arguments))


def generate_words(count):
    sentence = ("The ", "oven ", "is ", "hot, ", "and ", "your ", "pizza ", "is ", "nearly ", "ready. ")
    return (*(sentence[index % len(sentence)] for index in range(count - 1)), "Enjoy!")


def build_script(prompt):
    name = prompt.split()[0]
    size = int(prompt.split()[1])
    bucks = [[build_call(calculate_bucks, tier="bronze", points=8)]]
    match name:
        case "exchange":
            return Script(bucks, min_tool_count=size)
        case "slow":
            return Script(bucks, delay=size / 1000)
        case "chain":
            return Script([[build_call(read_page, number=number)] for number in range(size)])
        case "calls":  # in one reply, and the answer quotes call result
            calls = [build_call(calculate_bucks, tier="bronze", points=401 + 6 * number) for number in range(size)]
            return Script([calls], tuple(f"That is {call.result}. " for call in calls))
        case "arguments":
            return Script([[build_call(save_text, text="A line of the menu.\n" * 50 * size)]])
        case "burst":
            return Script([], generate_words(size))
        case "paced":
            return Script([], generate_words(size), text_delay=0.002)
        case "reads":  # the first lasts as long as the whole reply, and the others end before the next arrives
            delays = [size * 4, size * 2 // 3, size // 2, size // 3]
            calls = [Call("fetch", {"milliseconds": delay}, f"Found after {delay} ms.") for delay in delays]
            return Script([calls], call_delay=size / 1000)
    raise ValueError(f"There is no script {name!r}.")
