"""What needs a process of its own: forks, and a cache of kernels that cannot be used."""

import os
import re
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.caching import NullCache

from hardship.analyses.network.estimation.gibbs import _add_neighbours
from hardship.compute.kernel import kernel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and limits on file sizes")

FORKS = """
import multiprocessing
import polars as pl
import hardship
from hardship.compute import fork

def rows(_=None):
    return len(hardship.read_table(pl.DataFrame({"a": ["1", "2"]})).frame.group_by("a").len())

def in_worker():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            print(pool.apply_async(rows).get(60))
        except RuntimeError as error:
            print("spawn" in str(error))

in_worker()
fork._TRIAL_SECONDS = 0.5
pl.DataFrame({"a": [1, 2]}).group_by("a").len()
in_worker()
rows()
in_worker()
"""

KERNEL = """
import resource, sys
from hardship.compute.kernel import kernel

@kernel
def answer():
    return ANSWER

if sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
print(answer(), answer.stats.cache_hits.total())
"""


def seven():
    return 7


def printed(script, *arguments, **variables):
    call = [sys.executable, script, *arguments]
    return subprocess.check_output(call, text=True, timeout=200, env=os.environ | variables).split()


def test_a_forked_worker_works_or_says_to_use_spawn(tmp_path):
    (script := tmp_path / "forks.py").write_text(FORKS)
    assert printed(script) == ["2", "True", "True"]


def test_a_cache_that_is_full_costs_only_time(tmp_path):
    script, cache = tmp_path / "kernels.py", {"NUMBA_CACHE_DIR": str(tmp_path)}
    script.write_text(KERNEL.replace("ANSWER", "1"))
    assert printed(script, **cache) == ["1", "0"]
    script.write_text(KERNEL.replace("ANSWER", "22"))
    # There is room for the new index, but the code on the disk is still the old one.
    assert printed(script, "full", **cache) == printed(script, **cache) == ["22", "0"]


def test_a_kernel_is_compiled_anew_when_one_that_it_calls_has_changed(tmp_path):
    script, cache = tmp_path / "kernels.py", {"NUMBA_CACHE_DIR": str(tmp_path)}
    script.write_text("from other import inner\n" + KERNEL.replace("ANSWER", "inner()"))
    for answer in ("1", "22"):
        other = f"from hardship.compute.kernel import inner_kernel\ninner = inner_kernel(lambda: {answer})"
        (tmp_path / "other.py").write_text(other)
        assert printed(script, **cache) == [answer, "0"]
    assert printed(script, **cache) == ["22", "1"]


def test_a_kernel_comes_from_the_cache_unless_that_is_damaged(tmp_path, monkeypatch):
    def hits():
        compiled = kernel(seven)
        assert compiled() == 7
        return compiled.stats.cache_hits.total()

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [hits(), hits()] == [0, 1]
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert hits() == 0


def test_a_kernel_shares_no_machine_code_with_other_callers():
    """Each copy is optimised anew, so a shared one makes last digits depend on what was cached."""
    caller = kernel(lambda *parts: (_add_neighbours(*parts), _add_neighbours(*parts)))
    caller._cache = NullCache()
    caller(np.zeros((1, 1), np.int8), *np.zeros((2, 1, 1), np.float32))
    code = caller.inspect_llvm(caller.signatures[0])
    assert not re.search(r"define (?!internal).*@_ZN8hardship", code)
    assert re.search(r"define internal.*@_ZN8hardship", code)
