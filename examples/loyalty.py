"""Loyalty points, beside a tool that has nothing to do with them.

callwright run examples/loyalty.py "I am bronze with 8 points. How much credit is that?"
"""

from typing import Annotated, Literal

from callwright import Agent, Sourced, tool

DOLLARS_PER_POINT = {"bronze": 1, "silver": 2, "gold": 5}


@tool(effect="read")
def calculate_bucks(tier: Literal["bronze", "silver", "gold"], points: Annotated[int, Sourced]) -> str:
    """Convert loyalty points to store credit.

    Args:
        tier: The customer's loyalty tier.
        points: The total number of points, including any bonus.
    """
    return f"${points * DOLLARS_PER_POINT[tier]:.2f}"


@tool(effect="read")
def reverse_string(text: str) -> str:
    """Reverse a string."""
    return text[::-1]


if __name__ == "__main__":
    agent = Agent("local", tools=[calculate_bucks, reverse_string], grounded=True)
    print(agent.run("I am in the bronze tier with 8 points. How much store credit is that?").text)
    print(agent.run("I am silver with 1200 points and a bonus of 800. How much store credit is that?").text)
