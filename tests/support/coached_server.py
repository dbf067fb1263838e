"""A scripted llama.cpp server that runs "SmolLM2", and a matcher for the grammars that it is sent."""

import json
import re

from callwright import Agent, Model
from tests.support.loopback import build_completion

PROPS = {
    "model_alias": "SmolLM2-1.7B-Instruct",
    "chat_template": "<|im_start|> named SmolLM, trained by Hugging Face<|im_end|>",
}
KINDS = {
    "You are an expert": "calls",
    "Say whether": "fit",
    "Write the total": "total",
    "Translate the message into": "english",
    "Translate the message": "choice",
    "Say what kind of message this is: command": "command",
    "Say what kind": "message",
    "Say what the words": "person",
    "Give the Polish": "name",
    "Ask the user": "question",
    "You are a helpful assistant. The tools": "report",
    "You are a helpful assistant. Reply": "chat",
}
STOPS = object()  # in a continuation: finish the calls already made, and add none
USUAL = {
    "calls": STOPS,
    "fit": {"Yes": -0.1, "No": -3},
    "message": {"order": -0.1},
    "command": {"command": -0.1},
    "person": {"person": -0.1},
    "question": " say more?",
}


def call(name, /, **arguments):
    return json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)


def kind_of(body):
    return next((kind for start, kind in KINDS.items() if body["messages"][0]["content"].startswith(start)), "chat")


class Script:
    """Each keyword is a kind of request, with its replies in order.

    A reply to "calls" is the list of calls that the whole reply holds, or a text. `doubts` gives the
    log-probabilities of words, and `rivals` the tokens that nearly stood in their place. A reply to "fit",
    "choice", "command", "message" or "person" is the first token's log-probabilities.
    """

    def __init__(self, start_server, doubts=None, rivals=None, **replies):
        self.doubts, self.rivals, self.replies = doubts or {}, rivals or {}, replies
        self.server = start_server(lambda request: PROPS if request.method == "GET" else self._reply(request.json))

    def agent(self, *tools, **options):
        return Agent(Model("llamacpp:small", base_url=self.server.url), tools=tools, **options)

    def sent(self, kind):
        return [body for body in self.server.bodies if kind_of(body) == kind]

    def _reply(self, body):
        kind, last = kind_of(body), body["messages"][-1]
        opening = last["content"] if last["role"] == "assistant" else ""
        usual = USUAL.get(kind, " All done.")
        reply = self.replies[kind].pop(0) if self.replies.get(kind) else usual
        if isinstance(reply, dict):
            return self._completion(opening, [self._token(next(iter(reply)), reply)])
        if reply is STOPS:
            reply = json.loads(re.match(r'root ::= ("(?:[^"\\]|\\.)*")', body["grammar"])[1]) + "]"
        elif isinstance(reply, list):
            whole = f"<tool_call>[{', '.join(reply)}]"
            assert whole.startswith(opening), (whole, opening)
            reply = whole.removeprefix(opening)
        if grammar := body.get("grammar") or body.get("structured_outputs", {}).get("grammar"):
            assert accepts(grammar, reply), (grammar, reply)
        tokens = [self._token(word, {word: self.doubts.get(word, 0)}) for word in re.findall(r"(?s)\w+|.", reply)]
        return self._completion(opening, tokens)

    def _token(self, word, listed):
        listed = listed | dict.fromkeys(self.rivals.get(word, ()), -1.5)
        top = [{"token": token, "logprob": logprob} for token, logprob in listed.items()]
        top.sort(key=lambda each: -each["logprob"])
        return {"token": word, "logprob": listed[word], "top_logprobs": top}

    def _completion(self, opening, tokens):
        reply = build_completion(opening + "".join(token["token"] for token in tokens))
        reply["choices"][0]["logprobs"] = {"content": tokens}
        return reply | {"usage": {"prompt_tokens": 10, "completion_tokens": 1}}


_PIECE = re.compile(r'"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|[\w-]+|\S')


def accepts(grammar, text):
    """Whether a GBNF grammar derives `text`. Each expression maps a set of positions to those that it can reach."""
    rules = {
        name: _choice(_PIECE.findall(body)[::-1])
        for name, body in (line.split(" ::= ", 1) for line in grammar.split("\n") if line)
    }

    def reach(node, starts):
        if not starts:
            return starts
        if isinstance(node, str) and node[0] == '"':
            word = json.loads(node)
            return {start + len(word) for start in starts if text.startswith(word, start)}
        if isinstance(node, str):
            if node[0] != "[":
                return reach(rules[node], starts)
            return {start + 1 for start in starts if re.match(node, text[start : start + 1])}
        operator, *parts = node
        if operator == "|":
            return set().union(*(reach(part, starts) for part in parts))
        if operator == " ":
            for part in parts:
                starts = reach(part, starts)
            return starts
        found = fresh = reach(parts[0], starts)
        while fresh and operator != "?":
            fresh = reach(parts[0], fresh) - found
            found = found | fresh
        return found if operator == "+" else found | starts

    return len(text) in reach("root", {0})


def _choice(pieces):
    options = [[" "]]
    while pieces and (piece := pieces.pop()) != ")":
        if piece == "|":
            options.append([" "])
        elif piece in "?*+":
            options[-1][-1] = [piece, options[-1][-1]]
        else:
            options[-1].append(_choice(pieces) if piece == "(" else piece)
    return ["|", *options]
