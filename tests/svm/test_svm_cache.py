import os
import subprocess
import sys

CALLEE = """
from steadfair.svm.loops import inner
FACTOR = {}

@inner
def scaled(x):
    return FACTOR * x
"""
CALLER = """
from steadfair.svm.loops import entry
from sums.callee import scaled

@entry
def run(x):
    return scaled(x) + 1
"""


def test_compiled_code_is_reused_until_a_constant_in_another_file_changes(tmp_path):
    (tmp_path / "sums").mkdir()
    (tmp_path / "sums/caller.py").write_text(CALLER)

    def value_and_cache_hits(factor):
        (tmp_path / "sums/callee.py").write_text(CALLEE.format(factor))
        code = "from sums.caller import run; print(run(10), len(run.stats.cache_hits))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [value_and_cache_hits(each) for each in (2, 2, 3)] == [
        ["21", "0"],
        ["21", "1"],
        ["31", "0"],
    ]
