"""A model that answers by running code in a sandbox.

python examples/interpreter.py savings    a reply in Llama's format, scripted, through the whole loop
python examples/interpreter.py root       the local model
python examples/interpreter.py            both
"""

import sys

from callwright import Agent
from callwright.testing import ScriptedModel
from callwright.toolkit import code_interpreter

LLAMA_REPLY = """<|python_tag|>balance, months = 0, 0
while balance < 100_000:
    balance = (balance + 400) * (1 + 0.05 / 12)
    months += 1
print(f"{months} months, {months / 12:.2f} years")<|eom_id|>"""


def _format_answer(request: dict) -> str:
    return f"It takes {request['messages'][-1]['content'].splitlines()[-1]}."


def main(case_names: list[str]) -> None:
    cases = {
        "savings": (
            ScriptedModel(LLAMA_REPLY, _format_answer, dialect="llama3-json"),
            "I save $400 a month at 5% a year. How long until I have $100,000?",
        ),
        "root": ("local", "What is the square root of 23131231?"),
    }
    if not cases.keys() >= set(case_names):
        sys.exit(__doc__)
    for name in case_names or cases:
        model, question = cases[name]
        result = Agent(model, tools=[code_interpreter()]).run(question)
        print(f"> {question}")
        for call in result.calls:
            print(f"{call.arguments.get('code')}\n-> {call.content}")
        print(f"{result.text}\n")


if __name__ == "__main__":
    main(sys.argv[1:])
