from callwright import Agent, Tool
from callwright.testing import ScriptedModel, call
from callwright.tools.registry import ToolRegistry


def test_registry_colliding_sanitized_names_are_numbered():
    tools = [Tool.from_schema({"name": name}, lambda name=name: name) for name in ("math.factorial", "math_factorial")]
    model = ScriptedModel([call("math_factorial_2"), call("math_factorial")], "ok")
    result = Agent(model, tools).run("go")
    assert [entry["function"]["name"] for entry in model.requests[0]["tools"]] == ["math_factorial_2", "math_factorial"]
    assert [(c.name, c.result) for c in result.calls] == [("math.factorial",) * 2, ("math_factorial",) * 2]


def test_registry_shortlist_leaves_the_registry_unchanged():
    registry = ToolRegistry(Tool.from_schema({"name": f"tool_{index}"}) for index in range(10))
    names = list(registry.specs_by_name), list(registry.tools_by_name)
    search_spec, dispatch_spec, _ = registry.select_tools("tool", 1)
    assert registry.find_tool(search_spec.name).spec.parameters == search_spec.parameters
    assert registry.resolve_call(dispatch_spec.name, {"name": "tool_3", "arguments": '{"a": 1}'}) == (
        "tool_3",
        {"a": 1},
    )
    assert (list(registry.specs_by_name), list(registry.tools_by_name)) == names
