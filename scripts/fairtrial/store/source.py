"""What one file's source says: the digest of its logic, and what it imports. Nothing is executed."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from fairtrial.files import bytes_digest
from fairtrial.store.remembering import remembered

_OWN_SOURCE = Path(__file__).read_bytes()
_DYNAMIC_IMPORTS = {"import_module", "__import__"}
# Each can load code that the source does not name.
LOADERS = _DYNAMIC_IMPORTS | {"run_path", "run_module", "resolve_name", "entry_points", "spec_from_file_location"}


@dataclass(frozen=True)
class Import:
    module: str
    level: int = 0  # leading dots
    within: str = ""  # the top-level function that it stands in, if any


@dataclass(frozen=True)
class Logic:
    digest: str
    imports: tuple[Import, ...]


def content_digest(path: Path, content: bytes) -> str:
    return logic_of(content).digest if path.suffix == ".py" else bytes_digest(content)


@cache
def logic_of(source: bytes) -> Logic:
    """Comments, docstrings and layout do not count. A file that does not parse counts byte for byte."""
    digest, imports = remembered(partial(_parsed, source), source, _OWN_SOURCE)
    return Logic(digest, tuple(Import(*each) for each in imports))


def _parsed(source: bytes) -> tuple[str, list[tuple[str, int, str]]]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return bytes_digest(source), []
    imports = []
    _drop_docstrings(tree)
    for statement in tree.body:
        within = statement.name if isinstance(statement, ast.FunctionDef) else ""
        for node in _nodes_that_run(statement):
            _drop_docstrings(node)
            imports += [(each.module, each.level, within) for each in _imports_of(node)]
    # ast.unparse varies less between Python versions than ast.dump, but 3.12 chose other quotes for some f-strings.
    return bytes_digest(ast.unparse(tree).encode(errors="backslashreplace")), imports


def _nodes_that_run(tree: ast.AST) -> Iterator[ast.AST]:
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.If) and ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING"):
            pending += node.orelse
        else:
            pending += ast.iter_child_nodes(node)


def _drop_docstrings(node: ast.AST) -> None:
    for block in ("body", "orelse", "finalbody"):
        statements = getattr(node, block, None)
        if isinstance(statements, list):
            statements[:] = [
                statement
                for statement in statements
                if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
                and not isinstance(statement, ast.Pass)
            ] or ([ast.Pass()] if block == "body" else [])


@cache
def hides_imports(source: bytes) -> bool:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return False
    followed = set()  # A call comes before its function's name in the walk.
    for node in ast.walk(tree):
        match node:
            case ast.Call() if _imports_of(node):
                followed.add(node.func)
            case ast.Name(id="exec" | "eval"):
                return True
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name, asname=str()):
                if name in LOADERS and node not in followed:
                    return True
    return False


def _imports_of(node: ast.AST) -> list[Import]:
    match node:
        case ast.Import(names=names):
            return [Import(alias.name) for alias in names]
        case ast.ImportFrom(module=module, names=names, level=level):
            # Each name may be a submodule.
            return [Import(f"{module}.{alias.name}" if module else alias.name, level) for alias in names]
        case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=[ast.Constant(value=str(name)), *_]):
            return [Import(name)] if called in _DYNAMIC_IMPORTS and not name.startswith(".") else []
    return []
