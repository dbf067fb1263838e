import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from callwright.cli import main
from callwright.evals.case_files import read_cases
from tests.support.loopback import ScriptedResponse, build_completion, build_tool_call

SUITE = Path(__file__).parents[2] / "evals" / "conversations.jsonl"
AREA_FUNCTION = {
    "name": "shape.area",
    "description": "The area of a square.",
    "parameters": {"type": "dict", "properties": {"side": {"type": "float"}}, "required": ["side"]},
}
TOOLS_SOURCE = """
from pathlib import Path
from typing import Annotated
from callwright import Sourced, tool

orders = []

def order(name: Annotated[str, Sourced]) -> str:
    "Order a cake."
    orders.append(name)
    Path("ordered").touch()
    return f"order {len(orders)}"
"""
ORDER_TURN = {"user": "A cake for Ann.", "calls": [{"name": "order", "arguments": {"name": "Ann"}}]}


def write_jsonl(path, *rows):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture(autouse=True)
def create_case_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = ["simple_python_0", "simple_python_1", "simple_python_2", "irrelevance_0"]
    write_jsonl(
        "b.json", *({"id": i, "question": [[{"role": "user", "content": i}]], "function": [AREA_FUNCTION]} for i in ids)
    )
    ground_truths = ({"id": i, "ground_truth": [{"shape.area": {"side": [2.0]}}]} for i in ids[:3])
    write_jsonl("possible_answer/b.json", *ground_truths)
    Path("shop.py").write_text(TOOLS_SOURCE)


def invoke_eval(server, *arguments):
    return CliRunner().invoke(main, ["eval", "-m", "m", "--base-url", server.url, *arguments])


def get_report(server, *arguments):
    result = invoke_eval(server, "--json", *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def build_area_response(side=2):
    return build_completion(calls=[build_tool_call("shape_area", {"side": side})])


def build_order_call(name):
    return build_tool_call("order", {"name": name})


def respond_with_one_order(request):
    if request.method == "GET":
        return ScriptedResponse("", 404)
    last = request.json["messages"][-1]
    if last["role"] == "tool":
        return build_completion(last["content"])
    return build_completion(calls=[build_order_call("Ann")])


def test_eval_weights_categories_equally(start_server):
    report = get_report(start_server(build_area_response()), "b.json")["modes"]["auto"]
    assert (report["mean"], report["all"]["accuracy"]) == (0.5, 0.75)
    assert report["wrong"] == {"irrelevance_0": "call where no tool fits"}
    assert (report["per_case"]["tokens"], report["per_case"]["requests"]) == (15, 1)


def test_eval_below_threshold_prints_table_and_fails(start_server):
    result = invoke_eval(start_server(build_area_response()), "b.json", "--fail-under", "51")
    assert result.exit_code == 1
    assert "3/3 100.0% (44-100)" in result.stdout and "call where no tool fits" in result.stdout


@pytest.mark.parametrize(("end_offset", "request_count"), [(-20, 1), (-1, 0), (4, 4)])
def test_eval_resumes_from_truncated_results_file(start_server, end_offset, request_count):
    server = start_server(build_area_response())
    results = Path("eval-results.jsonl")
    first = get_report(server, "b.json")["modes"]["auto"]["categories"]
    results.write_bytes(results.read_bytes()[:end_offset])
    for _ in range(2):
        assert get_report(server, "b.json", "--jobs", "3")["modes"]["auto"]["categories"] == first
        assert len(server.received) == 4 + request_count


@pytest.mark.parametrize("change", [["-m", "other"], ["--mode", "native"], ["--settings", '{"seed": 1}']])
def test_eval_changed_configuration_reuses_no_outcome(start_server, change):
    server = start_server(build_area_response())
    get_report(server, "b.json")
    get_report(server, "b.json", *change)
    assert len(server.received) == 8


def test_eval_reruns_changed_question_but_not_changed_answer(start_server):
    server = start_server(build_area_response())
    get_report(server, "b.json")
    answers = Path("possible_answer/b.json")
    answers.write_text(answers.read_text().replace("2.0", "3.0"))
    assert get_report(server, "b.json", "--offline")["modes"]["auto"]["failures"]["wrong value"] == 3
    Path("b.json").write_text(Path("b.json").read_text().replace('"content": "irr', '"content": "new'))
    get_report(server, "b.json")
    assert len(server.received) == 5


def test_eval_foreign_results_file_is_not_modified(start_server):
    before = Path("b.json").read_bytes()
    assert (
        "not a results file" in invoke_eval(start_server(build_area_response()), "b.json", "--results", "b.json").stderr
    )
    assert Path("b.json").read_bytes() == before


def test_eval_compare_interleaves_modes_and_reports_best(start_server):
    def respond_to_legacy_functions(request):
        if request.method == "GET" or "tools" in request.json:
            return ScriptedResponse({"error": {"message": "No."}}, 400)
        if "functions" in request.json and "simple" in request.json["messages"][-1]["content"]:
            return build_completion(function_call={"name": "shape_area", "arguments": '{"side": 2}'})
        return build_completion("I cannot.")

    server = start_server(respond_to_legacy_functions)
    report = get_report(server, "b.json", "--compare")
    assert [mode["mean"] for mode in report["modes"].values()] == [0, 1, 0.5]
    assert report["best"] == "functions"
    assert [n % 3 for n, body in enumerate(server.bodies) if "functions" in body] == [1, 0, 2, 1]


def test_eval_server_error_fails_case_and_is_retried(start_server):
    server = start_server(ScriptedResponse({"error": {"message": "No such model."}}, 404))
    result = invoke_eval(server, "b.json")
    assert result.exit_code == 3 and "0/4" in result.stdout and "No such model" in result.stdout
    server.replies = [build_area_response()]
    assert get_report(server, "b.json")["modes"]["auto"]["all"]["right"] == 3


def test_eval_auth_error_stops_run_and_keeps_outcomes(start_server):
    server = start_server(build_area_response(), ScriptedResponse({"error": {"message": "Bad key."}}, 401))
    assert invoke_eval(server, "b.json").exit_code == 3
    assert get_report(server, "b.json", "--offline")["modes"]["auto"]["all"]["total"] == 1


@pytest.mark.parametrize(
    ("side", "failure"), [("2", None), ('"2"', "wrong type"), ("2,", "unreadable or invalid call")]
)
def test_eval_baseline_does_not_repair_calls(start_server, side, failure):
    Path("card.md").write_text('Use it so:\nprompt = Template("""Tools: {{ tools }}!""")')
    server = start_server(
        build_completion(f'<tool_call>[{{"name": "shape.area", "arguments": {{"side": {side}}}}}]</tool_call>')
    )
    report = get_report(server, "b.json", "--mode", "baseline", "--baseline-prompt", "card.md")
    assert report["modes"]["baseline"]["wrong"].get("simple_python_0") == failure
    assert len(server.bodies) == 4
    assert (
        server.bodies[0]["messages"][0]["content"]
        == f"Tools: {json.dumps([{'type': 'function', 'function': AREA_FUNCTION}])}!"
    )


@pytest.mark.parametrize("mode", ["auto", "unguarded"])
def test_eval_stubs_writes_by_default(start_server, mode):
    write_jsonl("c.jsonl", {"id": "a", "tools": "shop.py", "turns": [ORDER_TURN | {"contains": ["Done"]}]})
    server = start_server(respond_with_one_order)
    result = invoke_eval(server, "c.jsonl", "--mode", mode, "--fail-under", "100")
    assert result.exit_code == 0 and "do not run: order" in result.stderr
    assert not Path("ordered").exists()


def test_eval_isolates_tools_and_history_per_conversation(start_server):
    turns = [ORDER_TURN | {"contains": ["order 1"]}, ORDER_TURN | {"contains": ["order 2"]}]
    defaults = {"defaults": {"tools": "shop.py", "run_writes": True}}
    write_jsonl("c.jsonl", defaults, {"id": "a", "turns": turns}, {"id": "b", "turns": turns})
    server = start_server(respond_with_one_order)
    assert get_report(server, "c.jsonl")["modes"]["auto"]["wrong"] == {}
    assert [len(body["messages"]) for body in server.bodies] == [1, 3, 5, 7] * 2


@pytest.mark.parametrize(("name", "duplicates", "invented"), [("Ann", 5, 0), ("John Doe", 5, 6)])
def test_eval_unguarded_counts_duplicate_and_invented_writes(start_server, name, duplicates, invented):
    write_jsonl("c.jsonl", {"id": "a", "tools": "shop.py", "run_writes": True, "turns": [ORDER_TURN]})
    report = get_report(
        start_server(build_completion(calls=[build_order_call(name)])),
        "c.jsonl",
        "--mode",
        "auto",
        "--mode",
        "unguarded",
    )
    counts = [(mode["duplicate_writes"], mode["invented_writes"]) for mode in report["modes"].values()]
    assert counts == [(0, 0), (duplicates, invented)]


def test_eval_counts_writes_of_failed_turn(start_server):
    write_jsonl("c.jsonl", {"id": "a", "tools": "shop.py", "grounded": True, "turns": [{"user": "Hi, I am Ann."}]})
    server = start_server(
        build_completion(calls=[build_order_call("Ann"), build_order_call("Ann") | {"id": "call_2"}]),
        build_completion(calls=[build_tool_call("confirm_call", {"call_id": "call_2"}) | {"id": "call_3"}]),
        build_completion("That is $99."),
    )
    report = get_report(server, "c.jsonl")["modes"]["auto"]
    assert (report["wrong"], report["duplicate_writes"]) == ({"a": "UnsourcedError"}, 1)


def test_eval_unknown_tool_is_reported_before_any_request(start_server):
    write_jsonl("c.jsonl", {"id": "a", "tools": "shop.py", "turns": [{"user": "Hi", "forbidden": ["ordre"]}]})
    server = start_server(build_area_response())
    assert "'ordre'" in invoke_eval(server, "c.jsonl").stderr and not server.received


def test_eval_suite_is_passable_with_example_tools(start_server, monkeypatch):
    """A model that makes the expected calls and repeats their results meets every expectation on calls."""

    def build_matching_value(value):
        match value:
            case {"any_of": [first, *_]}:
                return build_matching_value(first)
            case {"any_order": items} | list(items):
                return list(map(build_matching_value, items))
            case str():
                return value.strip("*")
        return value

    turns = {turn.user: turn for case in read_cases([SUITE]) for turn in case.turns}

    def respond_as_expected(request):
        messages = request.json["messages"]
        start = max(index for index, message in enumerate(messages) if message["content"] in turns)
        turn = turns[messages[start]["content"]]
        results = [message["content"] for message in messages[start:] if message["role"] == "tool"]
        for call in turn.calls[len(results) :]:
            arguments = {key: build_matching_value(value) for key, value in call.arguments.items()}
            return build_completion(calls=[build_tool_call(call.name, arguments, id=f"call_{len(messages)}")])
        if turn.asks:
            return build_completion(f"{turn.asks[0]}?")
        earlier_results = [message["content"] for message in messages if message["role"] == "tool"]
        return build_completion(" ".join(results or earlier_results) or "Hello.")

    monkeypatch.setenv("PIZZERIA_DB", "real.db")
    report = get_report(start_server(respond_as_expected), str(SUITE))["modes"]["auto"]
    assert report["wrong"] == {} and report["all"]["total"] >= 44
    assert not Path("real.db").exists()


def test_eval_applies_defaults_and_explains_failures(start_server):
    Path("shop.py").write_text(TOOLS_SOURCE.replace("Sourced])", "Sourced], count: int = 1)"))

    def build_case(id, **arguments):
        return {
            "id": id,
            "tools": "shop.py",
            "turns": [ORDER_TURN | {"calls": [{"name": "order", "arguments": arguments}]}],
        }

    write_jsonl("c.jsonl", build_case("one", count=1), build_case("two", count=2))
    output = invoke_eval(start_server(respond_with_one_order), "c.jsonl").stdout
    assert 'two (auto), wrong write: turn 1: expected order({"count": 2}); got order({"name": "Ann"})' in output
    assert "one (auto)" not in output
    write_jsonl("c.jsonl", build_case("typo", cuont=1))
    assert "'cuont', but it takes: name, count" in invoke_eval(start_server(respond_with_one_order), "c.jsonl").stderr


def test_eval_case_environment_applies_only_while_tools_load(start_server, monkeypatch):
    monkeypatch.setenv("TEST_DATABASE", "production")
    Path("shop.py").write_text(f"import os\nINSTRUCTIONS = os.environ['TEST_DATABASE']\n{TOOLS_SOURCE}")
    env = {"TEST_DATABASE": "scratch", "TEST_EXTRA": "1"}
    write_jsonl("c.jsonl", {"id": "a", "tools": "shop.py", "env": env, "turns": [ORDER_TURN]})
    server = start_server(respond_with_one_order)
    get_report(server, "c.jsonl")
    assert server.bodies[0]["messages"][0]["content"] == "scratch"
    assert os.environ["TEST_DATABASE"] == "production"
    assert "TEST_EXTRA" not in os.environ


def test_eval_named_provider_without_base_url_reaches_results_lookup():
    result = CliRunner().invoke(main, ["eval", "b.json", "--offline", "-m", "ollama:m"])
    assert result.exit_code == 2
    assert "No case has results" in result.stderr
