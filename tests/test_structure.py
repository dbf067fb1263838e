"""The public names, and the rules for imports."""

import ast
import graphlib
import importlib
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

import callwright

SOURCE = Path(callwright.__file__).parent
# From the lowest layer up. Packages in one set may import each other; sets in one layer may not.
LAYERS = [
    [{"content_parts", "files", "messages", "pricing", "usage", "results", "events", "errors"}],
    [{"serialization", "concurrency", "telemetry"}],
    [{"tools"}, {"dialects"}, {"grounding"}, {"http"}],
    [{"execution"}, {"store"}, {"models"}],
    [{"runner"}],
    [{"agent", "conversation"}],
    [{"serve", "evals", "temporal", "testing", "toolkit"}],
    [{"__init__", "__main__", "cli"}],
]
PUBLIC_NAMES = {
    "callwright": "Agent Model Tool tool Context Sourced ToolError CallwrightError Result CallRecord Message "
    "Conversation File from_openai to_openai",
    "callwright.errors": "CallwrightError ConfigError ModelError AuthError RateLimitError QuotaError TransportError "
    "ContextOverflowError ContentFilterError ReplyError BudgetError UnsourcedError StoreError OwnerError ConflictError",
    "callwright.events": "TextDelta ReasoningDelta CallStarted ArgumentsDelta CallRecovered CallRunning CallFinished "
    "Retrying Finished",
    "callwright.messages": "Call Message ToolSpec",
    "callwright.testing": "ScriptedModel RecordedModel call",
    "callwright.dialects": "Dialect register_dialect Scanner neutralise",
    "callwright.grounding": "Sources",
    "callwright.serve": "create_app Limits Visitor",
    "callwright.temporal": "RemoteConversation worker",
    "callwright.toolkit": "brave_search wolfram_alpha code_interpreter mcp_tools",
    "callwright.models.coaching": "FAMILIES Constraint",
}
OPTIONAL_PACKAGES = {"filelock", "gguf", "huggingface_hub", "mcp", "numpy", "psycopg", "pydantic_monty", "starlette"}
OPTIONAL_PACKAGES |= {"temporalio", "tqdm", "uvicorn", "xllamacpp"}


def get_module_name(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")


PATHS = {get_module_name(path): path for path in SOURCE.rglob("*.py")}
TREES = {module: ast.parse(path.read_text()) for module, path in PATHS.items()}


def iter_imports(module, tree):
    """Yield each module that `tree` imports: eagerly, lazily or inside a function."""
    package = ".".join(PATHS[module].relative_to(SOURCE.parent).parts[:-1])
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield f"{source}.{alias.name}" if f"{source}.{alias.name}" in PATHS else source


IMPORTS = {module: set(iter_imports(module, tree)) for module, tree in TREES.items()}


def get_component(module):
    return [*module.split("."), "__init__"][1]


@pytest.mark.parametrize("module", PUBLIC_NAMES)
def test_public_names_are_importable(module):
    for name in PUBLIC_NAMES[module].split():
        assert hasattr(importlib.import_module(module), name), name


def test_top_level_exports_are_exact():
    assert sorted(callwright.__all__) == sorted(PUBLIC_NAMES["callwright"].split())


def test_imports_have_no_cycle():
    graph = {module: imports & PATHS.keys() for module, imports in IMPORTS.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(PATHS)


def test_imports_follow_layers():
    allowed = {}
    lower = set()
    for layer in LAYERS:
        allowed |= {component: lower | group for group in layer for component in group}
        lower = lower.union(*layer)
    violations = {
        (module, imported)
        for module, imports in IMPORTS.items()
        for imported in imports & PATHS.keys()
        if get_component(imported) not in allowed[get_component(module)]
    }
    assert not violations


def test_source_imports_no_test_code():
    test_code = re.compile(r"callwright\.testing$|(unittest|tests|pytest|hypothesis)\b")
    assert not {(module, name) for module, imports in IMPORTS.items() for name in imports if test_code.match(name)}


def test_functions_import_only_optional_packages():
    violations = {
        (module, name)
        for module, tree in TREES.items()
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for name in iter_imports(module, function)
        if name.partition(".")[0] not in OPTIONAL_PACKAGES
    }
    assert not violations


@pytest.mark.parametrize(
    ("pattern", "owner"),
    [
        (r"\.open_(session|transaction)\(|store\.database\b", "callwright.store"),
        (r"\b(SELECT .* FROM|INSERT INTO|DELETE FROM|UPDATE) callwright_", "callwright.store"),
        (r"(provider|profile)\.name (==|!=|in|not in) ", "callwright.models.providers"),
    ],
    ids=["database sessions", "SQL", "provider names"],
)
def test_implementation_detail_stays_with_its_owner(pattern, owner):
    users = {module for module, path in PATHS.items() if re.search(pattern, path.read_text())}
    assert not {module for module in users if not module.startswith(owner)}


@pytest.mark.parametrize(
    ("code", "heavy_modules"),
    [
        ("import callwright.cli", {"aiohttp", "asyncio", "rich", "msgspec"}),
        (
            "from callwright.testing import *\nfrom callwright import Agent\ndef f(a: int): 'Doc.'\n"
            "Agent(ScriptedModel(call('f', a=1), 'ok'), [f]).run('go')",
            {"pydantic", "click", "sqlite3", "opentelemetry", "callwright.grounding"},
        ),
    ],
    ids=["command line", "plain run"],
)
def test_heavy_modules_are_imported_on_demand(code, heavy_modules):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}\nimport sys\nprint(*sys.modules)"], text=True)
    assert not heavy_modules & set(loaded.split())
