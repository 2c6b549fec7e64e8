import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from ncfair.jit.kernel import kernel
from ncfair.threads import parallel_map

SCRIPT = """
import sys
import numpy as np
from ncfair.jit.kernel import kernel

@kernel
def twice(x):
    return 2 * x

@kernel
def total(values):
    result = 0
    for value in values:
        result += twice(value)
    return result

print(total(np.arange(5)), "numba" in sys.modules)
if sys.argv[1:]:
    print(twice(np.arange(3)))
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    def start(*arguments, cache=tmp_path / "cache"):
        return subprocess.Popen(
            [sys.executable, tmp_path / "script.py", *arguments],
            env={**os.environ, "NCFAIR_CACHE": str(cache)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


def output(process):
    return process.communicate()[0]


def test_eight_runs_at_once_fill_one_cache_that_then_needs_no_numba(start, tmp_path):
    assert {output(process).split()[0] for process in [start() for _ in range(8)]} == {"20"}
    assert output(start()) == "20 False\n"
    assert len(list((tmp_path / "cache" / "kernels").iterdir())) == 1
    (tmp_path / "script.py").write_text(SCRIPT.replace("2 * x", "3 * x"))
    assert output(start()) == "30 True\n"


def test_a_damaged_cache_heals(start, tmp_path):
    assert output(start("allocate")) == "20 True\n[0 2 4]\n"
    for number, entry in enumerate((tmp_path / "cache" / "kernels").iterdir()):
        content = entry.read_bytes()
        entry.write_bytes(content[:20] if number % 2 else content[:-1] + bytes([content[-1] ^ 1]))
    assert output(start("allocate")) == "20 True\n[0 2 4]\n"
    assert output(start("allocate")) == "20 False\n[0 2 4]\n"


def test_a_cache_that_cannot_be_written_costs_only_time(start, tmp_path):
    assert output(start(cache=tmp_path / "script.py" / "cache")) == "20 True\n"


@kernel
def scale(table, factor, wanted):
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            table[row, column] *= factor if wanted else 1
    return table[1, 0]


def test_arguments_of_any_layout_arrive_whole():
    for table in (np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(2, 6)[:, ::2]):
        expected = table * 0.5
        assert scale(table, np.float32(0.5), True) == expected[1, 0]
        assert (table == expected).all()


def test_results_and_the_first_error_come_in_order():
    def work(item):
        time.sleep(0.02 * (item == 3))
        if item in (3, 4):
            raise ValueError(item)
        return item

    threads = threading.active_count()
    assert list(parallel_map(work, range(5, 30))) == list(range(5, 30))
    with pytest.raises(ValueError, match="3"):
        list(parallel_map(work, range(100)))
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    "prelude",
    [
        "import platform; platform.machine = lambda: 'aarch64'",
        "from ncfair.jit import native; native.compile_entry = None",
        "import os; os.environ['NUMBA_DISABLE_JIT'] = '1'",
    ],
    ids=["another platform", "a fault in the cache's path", "no JIT"],
)
def test_plain_numba_takes_over(prelude, tmp_path):
    script = (
        f"{prelude}\nimport ncfair\nprint(list(ncfair.compile('input a: int let b = a > "
        f"1').evaluate({{'a': [1, 2]}}, 'b')))"
    )
    environment = {**os.environ, "NCFAIR_CACHE": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert "True" in result.stdout and "False" in result.stdout, result.stderr
