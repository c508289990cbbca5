"""The `kernel` decorator: numba's `njit` with a compile cache that cannot go stale.

numba's own cache looks at the time stamp of one file, so it misses an edit to a function inlined from another. Here an
entry is named by a digest of all that shapes its machine code, and is never changed once written.
"""

import contextlib
import copy
import functools
import hashlib
import os
import pickle
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import llvmlite
import llvmlite.binding
import numba
import numpy as np
from numba.core import caching, compiler, serialize, sigutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from fairtrial.errors import UserError
from fairtrial.files import write_bytes
from fairtrial.store.code import own_digest

LOCK_PATIENCE_SECONDS = 300
CHECKSUM_BYTES = hashlib.sha256().digest_size
NUMBA_SETTINGS: Any = numba.config


def kernel(target: Any = None, *, standalone: bool = False, **options: Any) -> Any:
    """Compile a function, or load it from the cache. It releases the GIL, and divides by zero as NumPy does.

    `@kernel` compiles at the first call, and `@kernel(signature)` at once. `options` are those of `numba.njit`.
    numba compiles a copy of a kernel into each kernel that calls it. With `standalone`, which needs a signature,
    callers share the one copy instead: that is for large kernels.
    """
    if NUMBA_SETTINGS.DISABLE_JIT:
        raise UserError("fairtrial's networks cannot run without numba's compiler. Unset NUMBA_DISABLE_JIT.")
    signature = None if _is_function(target) else target

    def decorate(function: Callable) -> Kernel:
        defaults = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        compiled = Kernel(function, defaults | options)
        if signature is not None:
            compiled.compile(signature)
            compiled.disable_compile()
        if standalone:
            compiled.share_machine_code()
        return compiled

    return decorate(target) if _is_function(target) else decorate


def inlined(function: Callable) -> Any:
    """A helper of kernels, compiled as part of each. Called from Python, it runs as plain Python."""
    return register_jitable(error_model="numpy", forceinline=True, no_cfunc_wrapper=True)(function)


def _is_function(target: Any) -> bool:
    return hasattr(target, "__code__")


class Kernel(CPUDispatcher):
    def __init__(self, function: Callable, options: dict[str, Any]) -> None:
        self.digest = _digest(_describe(function), sorted(options.items()))
        # A cached caller outlives a comment that moves this kernel to another line, and must still find it.
        self.link_name = f"fairtrial_{_digest(_describe(function, lines=False), sorted(options.items()))}"
        # Symbols are named after the function, and those of two closures of one function must not clash.
        function.__qualname__ += f"_{self.digest[:8]}"
        super().__init__(function, targetoptions=options)
        self._cache = Cache(f"{function.__name__}-", self.digest)

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, self._cache.lock_unless_stored(signature):
            return super().compile(signature)

    def share_machine_code(self) -> None:
        """Have callers link to this kernel by a name that stays the same when it is compiled again."""
        result: Any
        (result,) = self.overloads.values()
        alias = copy.copy(result.fndesc)
        alias.mangled_name = self.link_name
        address = result.library.get_pointer_to_function(result.fndesc.mangled_name)
        llvmlite.binding.add_symbol(alias.mangled_name, address)
        self.targetctx.remove_user_function(result.entry_point)
        self.targetctx.insert_user_function(result.entry_point, alias, libs=())


class Cache(caching.NullCache):
    """One file for each signature of a kernel: a checksum, then the compiled code."""

    def __init__(self, prefix: str, digest: str) -> None:
        self.prefix = prefix
        self.digest = digest

    def path(self, signature: Any) -> Path | None:
        folder = cache_folder()
        arguments, _ = sigutils.normalize_signature(signature)
        names = [_describe(each.dispatcher) if hasattr(each, "dispatcher") else str(each) for each in arguments]
        return folder and folder / f"{self.prefix}{_digest(self.digest, names, _toolchain())}.kernel"

    @contextlib.contextmanager
    def lock_unless_stored(self, signature: Any) -> Iterator[None]:
        """Let one process compile while the others wait. The lock only saves work, so go on if it cannot be had."""
        path = self.path(signature)
        with contextlib.ExitStack() as stack:
            if path and not path.exists():
                with contextlib.suppress(OSError, NotImplementedError):
                    stack.enter_context(filelock.FileLock(path.with_suffix(".lock"), timeout=LOCK_PATIENCE_SECONDS))
            yield

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        path = self.path(signature)
        try:
            content = path.read_bytes() if path else b""
        except OSError:
            return None
        checksum, payload = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(payload).digest():
            return None
        # numba would import all its implementations here, which takes as long as all else and serves only to compile.
        rtsys.initialize(target_context)
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self.path(signature)
        # Code that holds an address of this process is of no use to another.
        if path and not result.library.has_dynamic_globals:
            payload = serialize.dumps(result._reduce())
            with contextlib.suppress(UserError):
                write_bytes(path, hashlib.sha256(payload).digest() + payload)


@functools.cache
def cache_folder() -> Path | None:
    """The first writable of $FAIRTRIAL_CACHE (or the user's cache folder) and a private temporary folder."""
    with contextlib.suppress(OSError, RuntimeError):
        chosen = os.environ.get("FAIRTRIAL_CACHE")
        base = chosen or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "fairtrial")
        return _writable(Path(base).expanduser().absolute() / "kernels")
    with contextlib.suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"fairtrial-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        # What is loaded from here is run, so nobody else may be able to write it.
        if status.st_uid == os.getuid() and not status.st_mode & 0o022:
            return _writable(folder)
    return None


def _writable(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def target_cpu() -> tuple[str, str, str]:
    """The triple, CPU name and features that numba compiles for."""
    return CPUDispatcher.targetdescr.target_context.codegen().magic_tuple()


def _toolchain() -> tuple:
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
    return target_cpu(), versions, int(NUMBA_SETTINGS.OPT), NUMBA_SETTINGS.BOUNDSCHECK


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _describe(value: Any, lines: bool = True) -> Any:
    """What identifies a function, or a value that one closes over, in any process and any checkout.

    `lines` tell apart functions of one name, such as lambdas.
    """
    if isinstance(value, Kernel):
        return value.digest if lines else value.link_name
    if isinstance(value, tuple):
        return [_describe(each, lines) for each in value]
    function = getattr(value, "py_func", value)
    if not _is_function(function):
        return hashlib.sha256(serialize.dumps(value)).hexdigest()
    captured = tuple(cell.cell_contents for cell in function.__closure__ or ())
    place = function.__module__, function.__qualname__, function.__code__.co_firstlineno if lines else 0
    return place, _describe(captured, lines), _sources(function.__module__)


@functools.cache
def _sources(module: str) -> str:
    """A digest of a module and of all that it imports, at any depth, from its own package or from this one."""
    if (own := _file_of(module)) is None:  # Such as a prompt, which is new each time.
        return uuid.uuid4().hex
    packages = {name.partition(".")[0] for name in (module, sys.modules[module].__package__ or module, __name__)}
    # Modules that are still being imported are read now too: a file may be edited while this kernel compiles.
    for name in list(sys.modules):
        if name.partition(".")[0] in packages and (file := _file_of(name)):
            _first_read(file)
    return own_digest([own, Path(__file__).resolve()], _first_read)


def _file_of(module: str) -> Path | None:
    file = Path(getattr(sys.modules[module], "__file__", None) or "")
    return file.resolve() if file.is_file() else None


_first_read = functools.cache(Path.read_bytes)
