"""Makes the files that speed up the very first start: `python tests/first_start.py`. It needs torch.

Run it after changing the definition, a live decoder's weights, or which kernels are called with which types.
`test_first_start.py` fails until then.
"""

import json
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numba
from commands import lfrig_command

import lfrig
from lfrig.app.first_start import KERNEL_LIST
from lfrig.app.window.drawing import Subject, ViewState, draw
from lfrig.core import compile_helpers
from lfrig.core.kernel_list import kernel_name
from lfrig.core.lazy_kernel import Kernel
from lfrig.core.signatures import describe_type
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.simulated import Scene
from lfrig.lightfield.portion import Portion
from lfrig.models import stand_in_files
from lfrig.models.catalog import load_model
from lfrig.models.kernels.network import session
from lfrig.storage.live import LiveDeveloper

LIVE_MODELS = ("dynamic-live", "static-live")
SHAPE = (268, 328)  # like a camera's, it is not a whole number of the networks' tiles
PORTIONS = (Portion.whole(SHAPE, 2), Portion.whole(SHAPE, 4), Portion(range(100, 140), range(100, 140)), None)


@contextmanager
def noting_kernels():
    """Yields a list that gets the entry of each kernel that Python calls, once."""
    entries, call = [], Kernel.__call__

    def note_and_call(kernel, *arguments):
        entry = [kernel_name(kernel.py_func), [describe_type(numba.typeof(each)) for each in arguments]]
        if entry not in entries:
            entries.append(entry)
        return call(kernel, *arguments)

    with mock.patch.object(Kernel, "__call__", note_and_call):
        yield entries


def while_compiling():
    return mock.patch.object(compile_helpers, "is_compiling", lambda job: True)


def film(rig, path):
    """The context, and three frames in a row that start with A."""
    rig.record(path, frames=4, model="dynamic-live")
    with lfrig.open_recording(path) as recording:
        frames = [recording.frame(index) for index in range(4)]
        return recording.context, frames[:3] if frames[0].pattern == 0 else frames[1:]


def preview(context, frames, model, portion):
    field = LiveDeveloper(context, lfrig.load_decoder(model)).develop(frames, portion).field
    draw(Subject(field, {}), ViewState(), None)


@mock.patch.object(session, "prefers_own_kernels", lambda: True)
def kernels_by_job(folder):
    """What `KERNEL_LIST` should hold, from doing each job on small frames. It is alike on any processor."""
    with noting_kernels() as bench, lfrig.Rig.simulated(Scene.procedural(SHAPE), clock=VirtualClock()) as rig:
        context, frames = film(rig, folder / "video.h5")
        rig.capture().save(folder / "still.h5")
    with noting_kernels() as picture, while_compiling():
        camera = context.conditions.camera
        draw(Subject(None, {"A": frames[0].pixels}, camera.saturation, camera.bayer), ViewState(), None)
        preview(context, frames, LIVE_MODELS[0], None)
    with noting_kernels() as live:
        for model in LIVE_MODELS:
            for portion in PORTIONS:
                preview(context, frames, model, portion)
    with noting_kernels() as still:
        assert lfrig_command("decode", folder / "still.h5", "--out", folder / "views").exit_code == 0
    return {"bench": bench, "picture": picture, "live": live, "still": still}


def write_kernel_list(jobs):
    """With an entry to a line, which keeps changes readable."""
    parts = [f'"{job}": [\n' + ",\n".join(map(json.dumps, entries)) + "\n]" for job, entries in jobs.items()]
    KERNEL_LIST.write_text("{\n" + ",\n".join(parts) + "\n}\n", newline="\n")


if __name__ == "__main__":
    shutil.rmtree(stand_in_files.FOLDER, ignore_errors=True)
    for name in LIVE_MODELS:
        stand_in_files.write_stand_in(load_model(name))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LFRIG_HOME"] = scratch
        write_kernel_list(kernels_by_job(Path(scratch)))
