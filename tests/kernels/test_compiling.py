"""The compile cache, tried on a small package of kernels in processes of their own."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import pytest

from fairtrial.errors import UserError
from fairtrial.kernels.compiling import cache_folder, kernel

PACKAGE = {
    "__init__.py": "",
    "constants.py": "OFFSET = 1\n",
    "inner.py": """
from fairtrial.kernels.compiling import inlined, kernel
from .constants import OFFSET

@inlined
def shift(x):
    return x + OFFSET

@kernel("int64(int64)")
def double(x):
    return 2 * x
""",
    "__main__.py": """
import json
from fairtrial.kernels.compiling import kernel
from toy.inner import double, shift

@kernel("int64(int64)")
def outer(x):
    return double(shift(x))

print(json.dumps([outer(3), sum(len(each.stats.cache_misses) for each in (double, outer))]))
""",
}


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "checkout/toy").mkdir(parents=True)
    for name, source in PACKAGE.items():
        (tmp_path / "checkout/toy" / name).write_text(source)
    return tmp_path / "checkout"


def start(checkout, arguments=("-m", "toy"), **variables):
    environment = os.environ | {"FAIRTRIAL_CACHE": str(checkout.parent / "cache")} | variables
    return subprocess.Popen([sys.executable, "-B", *arguments], cwd=checkout, env=environment, stdout=subprocess.PIPE)


def finish(process):
    """The outer kernel's answer, and how many were compiled."""
    return tuple(json.loads(process.communicate(timeout=200)[0]))


def test_workers_compile_once_and_again_after_an_edit_to_another_file(checkout):
    answers, compiled = zip(*map(finish, [start(checkout), start(checkout)]), strict=True)
    assert (answers, sum(compiled)) == ((8, 8), 2)
    (checkout / "toy/constants.py").write_text("OFFSET = 2\n")
    assert finish(start(checkout)) == (10, 2)
    assert not list(checkout.rglob("*.nb?"))  # so the install may be read-only


@pytest.mark.slow
def test_a_damaged_entry_is_replaced(checkout):
    finish(start(checkout))
    (entry,) = checkout.parent.glob("cache/kernels/*/double/*/*.nbc")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert [finish(start(checkout)) for _ in range(3)] == [(8, 1), (8, 1), (8, 0)]


@pytest.mark.slow
def test_a_cached_kernel_finds_an_inner_one_that_was_compiled_anew(checkout):
    (checkout / "toy/calls.py").write_text("""
import gc, json, numba
from fairtrial.kernels.compiling import kernel
from fairtrial.kernels.vectors import inner

@inner(numba.float32(numba.float32, numba.int64))
def times(x, count):
    return x * count

@kernel("float64(float64)")
def triple(x):
    return times(x, 3)

print(json.dumps([triple(0.5), len(triple.stats.cache_misses), gc.isenabled()]))
""")
    assert finish(start(checkout, ("-m", "toy.calls"))) == (1.5, 1, True)
    (entry,) = checkout.parent.glob("cache/kernels/*/times")
    shutil.rmtree(entry)
    assert finish(start(checkout, ("-m", "toy.calls"))) == (1.5, 0, True)


@pytest.mark.parametrize("chosen", ["", "theirs"])
def test_a_users_own_functions_are_cached_where_they_were(checkout, chosen):
    (checkout / "own.py").write_text("import numba, toy.inner\nnumba.njit(cache=True)(lambda: 1)()")
    assert start(checkout, ("own.py",), NUMBA_CACHE_DIR=chosen).wait() == 0
    assert [entry.relative_to(checkout).parts[0] for entry in checkout.rglob("*.nbc")] == [chosen or "__pycache__"]


def test_kernels_are_not_cached_where_they_could_go_stale(checkout):
    assert finish(start(checkout, NUMBA_CACHE_LOCATOR_CLASSES="InTreeCacheLocator")) == (8, 2)
    assert not list(checkout.rglob("*.nb?"))


@pytest.mark.slow
def test_an_edit_made_while_compiling_is_not_taken_for_compiled(checkout):
    (checkout / "toy/late.py").write_text("""
import pathlib
from fairtrial.kernels.compiling import kernel
from toy import inner

path = pathlib.Path(__file__)
path.write_text(path.read_text().replace("+ " + "1", "+ 2"))

@kernel("int64(int64)")
def add(x):
    return x + 1

print(add(0))
""")
    assert [int(start(checkout, ("-c", "import toy.late")).communicate()[0]) for _ in range(2)] == [1, 2]


@pytest.mark.slow
def test_each_cpu_has_entries_of_its_own(checkout):
    assert [finish(start(checkout, **cpu))[1] for cpu in [{}, {"NUMBA_CPU_NAME": "generic"}] * 2] == [2, 2, 0, 0]


@pytest.mark.slow
def test_a_process_killed_while_compiling_leaves_no_lock_behind(checkout):
    script = """
import os, runpy
from numba.core import event

class Kill(event.Listener):
    on_start = on_end = lambda self, event: os.kill(os.getpid(), 9)

event.register("numba:compile", Kill())
runpy.run_module("toy", run_name="__main__", alter_sys=True)
"""
    with start(checkout, ("-c", script)) as killed:
        assert killed.wait() == -signal.SIGKILL
    assert list(checkout.parent.rglob("*.lock"))
    assert finish(start(checkout)) == (8, 2)


def test_an_unwritable_cache_falls_back_to_a_private_folder_or_to_none(tmp_path, monkeypatch):
    find = cache_folder.__wrapped__
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.delenv("FAIRTRIAL_CACHE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert find() == tmp_path / "fairtrial/kernels"

    (tmp_path / "file").touch()
    monkeypatch.setenv("FAIRTRIAL_CACHE", str(tmp_path / "file"))
    fallback = find()
    assert (fallback.parent, fallback.stat().st_mode & 0o777) == (tmp_path, 0o700)
    fallback.chmod(0o777)
    assert find() is None


def test_a_disabled_compiler_is_named(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(UserError, match="Unset NUMBA_DISABLE_JIT"):
        kernel("int64(int64)")


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma"])
def test_kernels_are_right_on_other_cpus(features, tmp_path):
    from fairtrial.kernels.vectors import IS_X86, LANES

    if features and not (IS_X86 and LANES == 16):
        pytest.skip("only a CPU with AVX-512 has AVX2 as a second choice")
    here = Path(__file__).parent
    files = [here / f"test_{name}.py" for name in ("losses", "mlp_epochs", "modern_steps")]
    files.append(here.parent / "models/test_mlp.py")
    variables = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "FAIRTRIAL_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
