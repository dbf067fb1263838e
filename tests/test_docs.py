"""The manual's examples run, and its links lead somewhere."""

import re
import sys
import types
from pathlib import Path

import pytest

from callwright import Model
from callwright.testing import ScriptedModel

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PAGES_WITH_EXAMPLES = [page for page in PAGES if "```python\n" in page.read_text()]


@pytest.fixture
def canned_local_model(monkeypatch):
    """`Model("local")` answers "Done." here. The real tests run the README's example on the real one."""
    prepare = Model.prepare

    async def prepare_canned(self):
        if self._needs_local_server:
            self.transport = ScriptedModel(*["Done."] * 20)
        else:
            await prepare(self)

    monkeypatch.setattr(Model, "prepare", prepare_canned)


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, canned_local_model):
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("manual")
    text = page.read_text()
    monkeypatch.setitem(sys.modules, "manual", module)
    for block in re.finditer(r"^```python( no-run)?\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        code = compile("\n" * text.count("\n", 0, block.start(2)) + block[2], page, "exec")
        if not block[1]:
            exec(code, vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
