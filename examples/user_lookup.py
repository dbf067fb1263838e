"""A tool from a JSON definition in Llama's style, rather than from a signature.

callwright run examples/user_lookup.py "Get the details of user 7890, who has black as their special request."
"""

from callwright import Agent, Tool

DEFINITION = {
    "name": "get_user_info",
    "description": "Retrieve the details of a user by their id.",
    "parameters": {
        "type": "dict",
        "required": ["user_id"],
        "properties": {
            "user_id": {"type": "integer", "description": "The user's id."},
            "special": {"type": "string", "description": "Any special request.", "default": "none"},
        },
    },
}


def _look_up_user(user_id: int, special: str = "none") -> dict:
    return {"user_id": user_id, "name": "Ada Lovelace", "special": special}


get_user_info = Tool.from_schema(DEFINITION, _look_up_user, effect="read")

if __name__ == "__main__":
    agent = Agent("local", tools=[get_user_info], grounded=True)
    result = agent.run("Get the details of user 7890, who has black as their special request.")
    print([(call.name, call.arguments) for call in result.calls])
    print(result.text)
