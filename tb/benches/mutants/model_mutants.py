"""Mutants of the model's endpoint, made by mutmut's operators.

The checker shares code with the endpoint, so each mutant is a copy under another package name.
"""

import difflib
import random
import re
import shutil
from typing import NamedTuple

import libcst as cst
from mutmut.mutation.mutators import mutation_operators

from paths import ROOT

ENDPOINT = ROOT / "model/ibgold/endpoint"
# A [python] device has no lanes, so the suite never runs the physical layer. drops.py has no logic.
LEFT_OUT = ("phy.py", "training.py", "symbol_endpoint.py", "drops.py")
# These put None or a wrong name in the code. The mutant then raises, which any test would catch.
CRASHING_OPERATORS = ("assignment", "lambda", "string.wrap", "string.lower", "string.upper")
_CONFIG = """
device = { system_image_guid = 0x0200000000000009, device_id = 0x1234, revision = 5 }
python = { factory = "mutant.endpoint:Endpoint" }
"""


class ModelMutant(NamedTuple):
    name: str
    file: str
    source: str

    def write(self, directory):
        """Gives the path of its ibgold.toml."""
        package = directory / "mutant"
        shutil.copytree(ENDPOINT, package, ignore=shutil.ignore_patterns("__pycache__"))
        (package / self.file).write_text(self.source)
        for path in package.rglob("*.py"):
            path.write_text(re.sub(r"\bibgold\.endpoint\b", "mutant", path.read_text()))
        (config := directory / "ibgold.toml").write_text(_CONFIG)
        return config

    def is_proved_equivalent(self, directory):
        return False


class _Sites(cst.CSTVisitor):
    """Collects each node with its replacements, and the function that it is in."""

    def __init__(self):
        self.sites, self._scope = [], []

    def on_visit(self, node):
        if isinstance(node, cst.Annotation | cst.Raise | cst.Assert | cst.Decorator):
            return False
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            self._scope.append(node.name.value)
        for kind, label, operator in mutation_operators:
            if isinstance(node, kind) and label not in CRASHING_OPERATORS:
                changes = [each for each in operator(node) if not _breaks_a_call(node, each)]
                self.sites += [(".".join(self._scope), node, each) for each in changes]
        return True

    def on_leave(self, node):
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            self._scope.pop()


def _breaks_a_call(old, new):
    """Of the changes to a call's arguments, only the loss of a keyword argument can still run."""
    if not isinstance(old, cst.Call) or not old.func.deep_equals(new.func):
        return False
    lost = [each for each in old.args if each not in new.args]
    return len(new.args) == len(old.args) or not lost[0].keyword


def draw(count, seed):
    """The mutants, and the number that they were drawn from."""
    sites = []
    for path in sorted(each for each in ENDPOINT.rglob("*.py") if each.name not in LEFT_OUT):
        module, visitor = cst.parse_module(path.read_text()), _Sites()
        module.visit(visitor)
        sites += [(path, module, *site) for site in visitor.sites]
    chosen = random.Random(seed).sample(sites, min(count, len(sites)))
    return [_mutant(*site) for site in chosen], len(sites)


def _mutant(path, module, scope, old, new):
    source, file = module.deep_replace(old, new).code, path.relative_to(ENDPOINT).as_posix()
    lines = list(difflib.ndiff(module.code.splitlines(), source.splitlines()))
    added, removed = (
        " ".join(line[2:].partition("  # ")[0].strip() for line in lines if line[0] == sign)
        for sign in "+-"
    )
    change = added if added.strip(")") else f"without {removed}"
    return ModelMutant(f"{file} {scope}: {change}", file, source)
