"""Finds the functions that C or C++ text defines. It is a scanner, not a parser."""

import re
from dataclasses import dataclass

_NOT_CODE = re.compile(
    r"""/\*.*?(?:\*/|\Z) | //(?:\\\n|[^\n])* | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n]){1,4}'
    | ^[ \t]*\#(?:\\\n|/\*.*?(?:\*/|\Z)|//[^\n]*|[^\n])*""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_ATTRIBUTE = re.compile(
    r"__attribute__\s*\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)|\[\[[^\]]*\]\]|\bnoexcept\b"
)
_OPEN_SCOPE = re.compile(r"\b(?:extern|namespace)$")  # extern "C" { and namespace {
_HEAD = re.compile(r"(?<![\w:~])([A-Za-z_]\w*) ?\(([^()]*)\)$", re.ASCII)
_LONGEST_HEAD = 2000


@dataclass(frozen=True)
class Function:
    name: str
    returns: str  # all that stands before the name, such as "static int"
    parameters: tuple[str, ...]

    @property
    def is_static(self) -> bool:
        return "static" in self.returns.split()

    @property
    def shape(self) -> str:
        """A letter for each parameter: p for a pointer, and n for a number."""
        return "".join("p" if re.search(r"[*\[&]", each) else "n" for each in self.parameters)


def functions(text: str) -> list[Function]:
    """Those that C code at file scope can call by name, in their order."""
    found = []
    depth = 0
    code = _NOT_CODE.sub(" ", text)
    parts = re.split(r"([{};])", code)
    for before, mark in zip(parts[::2], parts[1::2], strict=False):
        if mark == "}":
            depth = max(depth - 1, 0)
        elif mark == "{" and depth:
            depth += 1
        elif mark == "{":
            head = " ".join(_ATTRIBUTE.sub(" ", before.strip()[-_LONGEST_HEAD:]).split())
            depth = 0 if _OPEN_SCOPE.search(head) else 1
            if match := _HEAD.search(head):
                listed = (each.strip() for each in match[2].split(","))
                parameters = tuple(each for each in listed if each not in ("", "void"))
                found.append(Function(match[1], head[: match.start()].strip(), parameters))
    return found
