"""The code that computes a result: local files by their logic, libraries by their version. Nothing is executed."""

import ast
import os
import re
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from fairtrial.errors import UserError
from fairtrial.files import PACKAGE, bytes_digest, value_digest

# These hold values, messages and storage; none of them shapes a number. Resolved settings are in the key themselves.
_BYSTANDERS = {"config", "errors", "files", "store", "__init__"}
_BYSTANDER_LIBRARIES = {"filelock", "pydantic", "threadpoolctl", "fairtrial"}
# A plug-in reaches these through `fairtrial` itself, which imports them on first use.
_EXPORTED_ESTIMATORS = "models.methods.modern_estimators"


_DYNAMIC_IMPORTS = {"import_module", "__import__"}
# Each can load code that the source does not name.
LOADERS = _DYNAMIC_IMPORTS | {"run_path", "run_module", "resolve_name", "entry_points", "spec_from_file_location"}
ALL_INSTALLED = "all installed"  # stands among the libraries of code that may load any of them
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


@dataclass(frozen=True)
class Import:
    module: str
    level: int = 0  # leading dots
    within: str = ""  # the top-level function that it stands in, if any


@dataclass(frozen=True)
class Logic:
    digest: str
    imports: tuple[Import, ...]


@dataclass
class Code:
    files: dict[str, str]  # digest by absolute path
    libraries: dict[str, str]  # version by distribution
    roots: Sequence[str] = ()  # the folders that a plug-in imports from
    verbatim: dict[str, str] = field(default_factory=dict)  # digests of the files' bytes, which spare parsing them

    @cached_property
    def digest(self) -> str:
        """Of the files alone, and free of where the project is, so that it can move."""
        return value_digest(sorted((self._name(Path(path)), digest) for path, digest in self.files.items()))

    def _name(self, path: Path) -> str:
        if path.is_relative_to(PACKAGE):
            return path.name
        root = next((root for root in self.roots if path.is_relative_to(root)), path.parent.parent)
        return str(path.relative_to(root))


def content_digest(path: Path, content: bytes) -> str:
    return logic_of(content).digest if path.suffix == ".py" else bytes_digest(content)


def is_built_in(target: str) -> bool:
    return target.startswith("fairtrial.")


def search_path(target: str, depends: Sequence[str] = ()) -> list[str]:
    """The folders in which a plug-in's own imports are looked for first."""
    if is_built_in(target):
        return []
    module = split_target(target)[0]
    files = [file for file in (module, *depends) if file.endswith(".py")]
    return list(dict.fromkeys([*(str(import_root(Path(file))) for file in files), str(Path.cwd())]))


def import_root(file: Path) -> Path:
    """The folder of `file`, or the one above its outermost package."""
    folder = file.expanduser().resolve().parent
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        folder = folder.parent
    return folder


def split_target(target: str) -> tuple[str, str]:
    """`file.py:Class`, `module:Class` or `module.Class`, as its two parts."""
    module, _, name = target.rpartition(":" if ":" in target else ".")
    return module, name


def portable_target(target: str) -> str:
    """With a file's path cut to what an import would name."""
    module, name = split_target(target)
    if not module.endswith(".py"):
        return target
    return f"{Path(module).expanduser().resolve().relative_to(import_root(Path(module)))}:{name}"


@cache
def step_code(step: Callable[..., object]) -> Code:
    """The file of one of fairtrial's functions, and all that it imports; but not what its neighbours import."""
    path, walk = Path(step.__code__.co_filename).resolve(), _Walk([])
    for imported in logic_of(path.read_bytes()).imports:
        if imported.within in ("", step.__name__):
            walk.follow(imported, path.parent)
    walk.note(path)
    return Code(walk.files, _versions(walk.libraries), (), walk.verbatim)


def method_code(target: str, depends: Sequence[str]) -> Code:
    module, name = split_target(target)
    if not (module and name) or target.endswith(".py"):
        raise UserError(f"'{target}' should name a class, as `file.py:Class` or `package.module.Class`.")
    walk = _Walk(search_path(target, depends))
    for file in [module, *depends] if module.endswith(".py") else depends:
        path = Path(file).expanduser().resolve()
        if not path.exists():
            raise UserError(f"there is no file {path}.")
        for member in _files_in(path):
            walk.add_file(member)
    if not module.endswith(".py"):
        walk.follow(Import(module), Path.cwd())
    # Behind a stranger's import, any of its requirements may do the computing.
    libraries = with_requirements(walk.libraries) if walk.search else walk.libraries
    libraries |= {ALL_INSTALLED} if walk.hides_imports else set()
    return Code(walk.files, _versions(libraries), walk.search, walk.verbatim)


def methods_code(targets: Iterable[str], depends: Sequence[str]) -> Code:
    """Of a method, which may have a class for each task."""
    parts = [method_code(target, depends) for target in targets]
    return Code(
        {path: digest for part in parts for path, digest in part.files.items()},
        {library: version for part in parts for library, version in part.libraries.items()},
        [root for part in parts for root in part.roots],
        {path: digest for part in parts for path, digest in part.verbatim.items()},
    )


def _files_in(path: Path) -> Iterator[Path]:
    """Of a folder, without what is hidden and what running it writes: bytecode, and an output folder."""
    if path.is_file():
        yield path
    for member in sorted(path.iterdir()) if path.is_dir() else []:
        if not (member.name.startswith((".", "__pycache__")) or (member / ".store").is_dir()):
            yield from _files_in(member)


def _versions(libraries: set[str]) -> dict[str, str]:
    return {name: version_of(name) for name in sorted(libraries - _BYSTANDER_LIBRARIES)}


class _Walk:
    """Follows imports through local files, and stops at installed libraries."""

    def __init__(self, search: list[str]) -> None:
        self.search = search
        self.files: dict[str, str] = {}
        self.verbatim: dict[str, str] = {}
        self.libraries: set[str] = set()
        self.hides_imports = False

    def note(self, path: Path) -> bytes:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from error
        self.files[str(path)], self.verbatim[str(path)] = content_digest(path, content), bytes_digest(content)
        return content

    def add_file(self, path: Path) -> None:
        if str(path) in self.files or _is_bystander(path):
            return
        content = self.note(path)
        if path.suffix == ".py":
            for outer in path.parents:
                if not (outer / "__init__.py").is_file():
                    break
                self.add_file(outer / "__init__.py")
            self.hides_imports |= not path.is_relative_to(PACKAGE) and hides_imports(content)
            for imported in logic_of(content).imports:
                self.follow(imported, path.parent)

    def follow(self, imported: Import, folder: Path) -> None:
        top, *rest = imported.module.split(".")
        if imported.level:
            specs = _descend([top, *rest], [str([folder, *folder.parents][imported.level - 1])])
        elif top == "fairtrial":
            if self.search and (not rest or rest[0] == "*" or rest[0].startswith("ModernMLP")):
                rest = _EXPORTED_ESTIMATORS.split(".")
            specs = _descend(rest, [str(PACKAGE)])
        else:
            specs = self._outside_package(top, rest)
        for spec in specs:
            if spec.origin and spec.has_location:
                self.add_file(Path(spec.origin).resolve())

    def _outside_package(self, top: str, rest: list[str]) -> Iterator[ModuleSpec]:
        spec = PathFinder.find_spec(top, self.search)
        if spec is None or spec.origin is None:
            if top in sys.stdlib_module_names or top == "__main__":
                return
            spec = _installed_spec(top) or spec
        if spec is None:
            return
        places = list(spec.submodule_search_locations or [str(spec.origin)])
        if names := [name for place in places for name in distributions_of(top, Path(place).parent)]:
            self.libraries.update(names)
            return
        yield spec
        yield from _descend(rest, list(spec.submodule_search_locations or []))


def _installed_spec(top: str) -> ModuleSpec | None:
    try:
        return find_spec(top)
    except (ImportError, ValueError):
        return None


def _descend(parts: list[str], folders: list[str]) -> Iterator[ModuleSpec]:
    for part in parts:
        spec = PathFinder.find_spec(part, folders)
        if spec is None:
            return
        yield spec
        folders = [str(Path(folder, part)) for folder in folders if spec.submodule_search_locations is not None]


def _is_bystander(path: Path) -> bool:
    if not path.is_relative_to(PACKAGE):
        return False
    return path.name == "settings.py" or path.relative_to(PACKAGE).parts[0].removesuffix(".py") in _BYSTANDERS


@cache
def logic_of(source: bytes) -> Logic:
    """Comments, docstrings and layout do not count. A file that does not parse counts byte for byte."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return Logic(bytes_digest(source), ())
    imports = []
    _drop_docstrings(tree)
    for statement in tree.body:
        within = statement.name if isinstance(statement, ast.FunctionDef) else ""
        for node in _nodes_that_run(statement):
            _drop_docstrings(node)
            imports += [replace(each, within=within) for each in _imports_of(node)]
    # ast.unparse varies less between Python versions than ast.dump, but 3.12 chose other quotes for some f-strings.
    return Logic(bytes_digest(ast.unparse(tree).encode(errors="backslashreplace")), tuple(imports))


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


def distributions_of(top_module: str, root: Path) -> list[str]:
    """The distributions that put `top_module` into the folder `root`; none if it is somebody's own source."""
    return _providers(root).get(top_module, [])


def is_installed(file: Path) -> bool:
    """Whether `file` belongs to Python itself or to an installed distribution."""
    if file.is_relative_to(_STANDARD_LIBRARY) or {"site-packages", "dist-packages"} & set(file.parts):
        return True
    return any(distributions_of(file.relative_to(root).parts[0].split(".")[0], root) for root in file.parents)


@cache
def version_of(name: str) -> str:
    if name == ALL_INSTALLED:
        return bytes_digest(repr([(each, version_of(each)) for each in _installed()]).encode())[:8]
    try:
        distribution = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return "absent"
    if distribution.read_text("direct_url.json") is None or distribution.read_text("INSTALLER") == "conda":
        return distribution.version
    # Installed from a folder or a repository: its code can change while its version stays.
    sources = re.findall(r"^[^.].*\.(?:py|so),.*$", distribution.read_text("RECORD") or "", re.MULTILINE)
    return f"{distribution.version}+{bytes_digest(''.join(sorted(sources)).encode())[:8]}"


def _installed() -> list[str]:
    """From the folders that the planner and its workers both search, which each one's own `sys.path` is not."""
    roots = [*(root for root in sys.path if root.endswith("-packages")), *os.getenv("PYTHONPATH", "").split(os.pathsep)]
    names = {name for root in filter(None, roots) for names in _providers(Path(root)).values() for name in names}
    return sorted(names - {"fairtrial"})


def with_requirements(names: set[str]) -> set[str]:
    """`names` and all that they need, as far as it is installed."""
    found: set[str] = set()
    pending = list(names)
    while pending:
        name = _normalised(pending.pop())
        if name not in found and version_of(name) != "absent":
            found.add(name)
            needs = [need for need in metadata.requires(name) or [] if "extra" not in need.partition(";")[2]]
            pending += [re.split(r"[^\w.-]", need, maxsplit=1)[0] for need in needs]
    return found


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@cache
def _providers(root: Path) -> dict[str, list[str]]:
    """Reads each RECORD as text: `metadata.packages_distributions` takes a second, on every start."""
    providers: dict[str, list[str]] = {}
    try:
        entries = sorted(os.listdir(root))  # noqa: PTH208
    except OSError:
        return providers
    for entry in entries:
        # A source folder may hold an .egg-info, from `pip install -e`.
        if entry.endswith(".dist-info") or (entry.endswith(".egg-info") and root.name.endswith("-packages")):
            distribution = metadata.Distribution.at(root / entry)
            listing = distribution.read_text("RECORD") or distribution.read_text("top_level.txt") or entry.split("-")[0]
            for top_module in set(re.findall(r"^\w+(?=[/.]|$)", listing, re.MULTILINE)):
                providers.setdefault(top_module, []).append(_normalised(entry.rsplit(".", 1)[0].split("-")[0]))
    return providers
