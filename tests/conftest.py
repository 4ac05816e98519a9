import os

os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    QT_QPA_PLATFORM="offscreen",
    PYLON_CAMEMU="1",
    WAKEPY_FAKE_SUCCESS="1",
    OPENBLAS_NUM_THREADS="1",
    OMP_NUM_THREADS="1",  # torch's threads spin, which makes small steps crawl on a busy machine
)
if os.name == "nt":  # off screen, Qt finds no font by itself, and lays text out as wide boxes
    os.environ.setdefault("QT_QPA_FONTDIR", os.path.expandvars(r"%WINDIR%\Fonts"))

import gc
import sys
import threading

import fake_pyspin
import pytest
from helpers import layered_views
from hypothesis import settings

import lfrig
from lfrig.drivers.clock import VirtualClock

settings.register_profile("quick", max_examples=20, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the user's rig, or an SDK that would look for cameras on the network."""
    monkeypatch.setenv("LFRIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    if not os.environ.get("LFRIG_TEST_CAMERA"):
        monkeypatch.setitem(sys.modules, "PySpin", None)
    yield tmp_path / "home"
    leaked = [thread.name for thread in threading.enumerate() if thread.name.startswith("lfrig-")]
    assert all(name.startswith("lfrig-rows") for name in leaked), leaked


@pytest.fixture(autouse=True)
def garbage_collector(request):
    """As in the application. A window must also be freed before another test's threads can come upon it."""
    if "qapp" not in request.fixturenames:
        yield
        return
    from lfrig.app.window.garbage import GarbageCollector

    gc.freeze()  # so that only this test's objects are searched
    collector = GarbageCollector(request.getfixturevalue("qapp"))
    yield
    collector.release()
    gc.unfreeze()


@pytest.fixture(scope="session")
def scene():
    return lfrig.ArrayField(layered_views(96, 128))


@pytest.fixture
def rig(scene):
    with lfrig.Rig.simulated(scene, clock=VirtualClock()) as opened:
        yield opened


@pytest.fixture
def recording_path(rig, tmp_path):
    rig.record(tmp_path / "take ü 記録.h5", frames=8, model="dynamic-live", note="=<b>a note</b>")
    return tmp_path / "take ü 記録.h5"


@pytest.fixture
def install_pyspin(monkeypatch):
    def install(bench, family="blackfly"):
        device = fake_pyspin.plug_in(bench, family)
        monkeypatch.setitem(sys.modules, "PySpin", fake_pyspin)
        return device

    return install
