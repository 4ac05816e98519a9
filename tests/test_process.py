import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lfrig.core import parallel

FORKING = """
import gc, multiprocessing, os, signal, sys
import numpy as np
import lfrig
from lfrig.models.catalog import load_model

frames = np.random.default_rng(0).random((2, 256, 256, 3), np.float32)
decoders = [lfrig.Decoder(load_model("static-live"))]

def work(_):
    return float(decoders[0].decode(frames).view(2, 2).mean())

expected = work(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(work, [0]).get(100) == [expected]
if os.fork() == 0:
    signal.alarm(100)
    decoders[0] = lfrig.Decoder(load_model("static-live"))  # frees the inherited one
    gc.collect()
    sys.exit(work(0) != expected)
assert os.wait()[1] == 0
"""
KERNELS = {
    "constants.py": "GAIN = 2",
    "inner.py": "import constants\n@kernel\ndef amplified(x):\n    return x * constants.GAIN",
    "outer.py": "from inner import amplified\n@kernel\ndef chained(x):\n    return amplified(x) + 1",
    "apart.py": "@kernel\ndef negated(x):\n    return -x",
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_decodes_frees_a_decoder_and_exits():
    subprocess.run([sys.executable, "-c", FORKING], check=True)


def test_a_kernel_is_compiled_again_only_when_something_in_it_changes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in KERNELS.items():
        (tmp_path / name).write_text(f"from lfrig.core.parallel import kernel\n{text}\n")

    def start_again():
        """The results for 10, and whether each kernel came from the disk."""
        kernels = __import__("outer").chained, __import__("apart").negated
        results = [(kernel(10), bool(kernel.compiled().stats.cache_hits)) for kernel in kernels]
        for name in KERNELS:
            del sys.modules[name.removesuffix(".py")]
        return results

    assert start_again() == [(21, False), (-10, False)]
    assert start_again() == [(21, True), (-10, True)]
    (tmp_path / "constants.py").write_text("GAIN = 3")
    assert start_again() == [(31, False), (-10, True)]
    (tmp_path / "inner.py").write_text((tmp_path / "inner.py").read_text().replace("*", "-"))
    assert start_again() == [(8, False), (-10, True)]
    kept = list(tmp_path.rglob("*.nbc"))
    assert len(kept) == 3  # what was outdated is gone
    for path in kept:
        path.write_bytes(b"")  # as a power cut leaves them
    assert start_again() == [(8, False), (-10, False)]
    assert start_again() == [(8, True), (-10, True)]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs an affinity mask")
def test_pools_are_sized_by_the_cores_that_the_process_may_use():
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        "from lfrig.core.cores import CORES; assert CORES == 1"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("rows", "row_px", "at_once"), [(1036, 1384, 16), (250, 200, 4), (100, 100, 1)])
def test_rows_are_shared_among_sixteen_cores_as_far_as_that_pays(rows, row_px, at_once, monkeypatch):
    together, done = threading.Barrier(at_once, timeout=100), []

    def work(first, last):
        together.wait()
        done.extend(range(first, last))

    with ThreadPoolExecutor(16) as pool:
        monkeypatch.setattr(parallel, "CORES", 16)
        monkeypatch.setattr(parallel, "_pool", pool)
        parallel.over_rows(work, rows, row_px)
    assert sorted(done) == list(range(rows))


@pytest.mark.parametrize("failing", ["the caller", "another thread"])
def test_no_thread_works_on_after_an_error_in_shared_rows(failing, monkeypatch):
    together, failed, done = threading.Barrier(2, timeout=100), threading.Event(), []

    def work(first, last):
        if failed.is_set():
            return
        together.wait()
        if (threading.current_thread() is threading.main_thread()) == (failing == "the caller"):
            failed.set()
            raise ZeroDivisionError
        failed.wait(100)
        done.append(sum(range(300_000)))

    monkeypatch.setattr(parallel, "CORES", 2)
    with pytest.raises(ZeroDivisionError):
        parallel.over_rows(work, 1000, 1000)
    assert len(done) == 1
