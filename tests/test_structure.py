"""Rules of the house that no linter knows."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

from dline_jupyter.providers import catalogue
from dline_jupyter.tools import builtin
from tests.providers import rig
from tests.sessions import desk as desk
from tests.sessions import start as start

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "dline_jupyter"
TREES = {
    path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")
}
# Public in spite of their underscore.
PROTOCOL_NAMES = {"_repr_mimebundle_", "_exit"}


def nodes(kind):
    return [(name, node) for name, tree in TREES.items() for node in ast.walk(tree) if isinstance(node, kind)]


def test_each_class_name_means_one_thing():
    names = Counter(node.name for _, node in nodes(ast.ClassDef) if not node.name.startswith("_"))
    assert [name for name, count in names.items() if count > 1] == []


def test_nothing_is_multiplied_by_a_condition():
    def is_condition(node):
        negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
        return negation or isinstance(node, ast.Compare) or ast.unparse(node).startswith("bool(")

    products = [(name, node) for name, node in nodes(ast.BinOp) if isinstance(node.op, ast.Mult)]
    assert [name for name, node in products if is_condition(node.left) or is_condition(node.right)] == []


def test_only_compat_uses_private_attributes_of_others():
    private = [
        (name, ast.unparse(node))
        for name, node in nodes(ast.Attribute)
        if re.match("_[a-z]", node.attr) and node.attr not in PROTOCOL_NAMES and name != "compat.py"
    ]
    assert [found for found in private if not re.fullmatch(r"(self|cls|super\(\))\.\w+", found[1])] == []


def test_nothing_outside_tools_knows_a_tool_by_name():
    # "python" is a language too, and these others are also kinds of access or entry.
    names = builtin.BY_NAME.keys() - {"python", "edit", "read", "subagent"}
    compared = [
        (name, ast.unparse(node))
        for name, node in nodes(ast.Compare)
        if not name.startswith("tools/")
        and re.search(
            rf"\.(name|tool) (==|!=|in) .*'({'|'.join(builtin.BY_NAME)})'|== '({'|'.join(names)})'",
            ast.unparse(node),
        )
    ]
    assert compared == []


@pytest.fixture
def examples():
    """The code that CONTRIBUTING.md shows for a new tool and a new provider."""
    made = {}
    for code in re.findall(r"```py\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text("utf-8"), re.DOTALL):
        exec(code, made)
    return made


def test_new_tool_is_one_file_and_its_line(examples, provider, desk, monkeypatch, tmp_path):
    monkeypatch.setattr(builtin, "TOOLS", (*builtin.TOOLS, examples["TOOL"]))
    desk.user.namespace["rows"] = [1, 2, 3]
    provider.call("length", name="rows")
    desk.ask("How long?")
    assert provider.turns[-1].last.text == "3"


def test_new_provider_is_one_profile(examples, monkeypatch):
    profile = examples["PROFILE"]
    monkeypatch.setitem(catalogue.BY_NAME, profile.name, profile)
    monkeypatch.setattr(catalogue, "PROFILES", (*catalogue.PROFILES, profile))
    monkeypatch.setenv("EXAMPLE_API_KEY", "example-key-0123")
    network = rig.Network(rig.agreeable)
    model = rig.connected(network, model="example-large")
    assert rig.send(model).message.text == "ok" and model.limits.window == 128_000
    assert str(network.requests[-1].url) == "https://api.example.com/v1/chat/completions"
    assert network.requests[-1].headers["authorization"] == "Bearer example-key-0123"
    model.close()
