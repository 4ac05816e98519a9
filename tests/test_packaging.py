import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
from helpers import layered_views, parallax

ROOT = Path(__file__).parent.parent
FOLDERS = ["app", "calibration", "capture", "core", "drivers", "lightfield", "models", "storage"]
# In one process, since without a cache each would compile the kernels again.
WITHOUT_TORCH = """
import sys
sys.modules.update(torch=None, skimage=None)
import lfrig.app.cli as cli
assert "site" in cli.__file__
for command in sys.argv[1:]:
    sys.argv = ["lfrig", *command.split()]
    try:
        cli.main()
    except SystemExit as ended:
        assert not ended.code, ended.code
"""


def test_the_wheel_holds_the_whole_tree_and_runs_read_only_without_torch(tmp_path):
    source = shutil.copytree(
        ROOT,
        tmp_path / "source",
        symlinks=True,
        ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info"),
    )
    subprocess.run(
        [sys.executable, "-c", "from setuptools.build_meta import build_wheel; build_wheel('..')"],
        cwd=source,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        wanted = {
            f"lfrig/{path.relative_to(source).as_posix()}"
            for folder in FOLDERS
            for path in (source / folder).rglob("*.*")
        }
        assert wanted | {"lfrig/py.typed", "lfrig/__main__.py"} <= set(wheel.namelist())
    # Files stand where folders are wanted, which stops even an administrator from writing.
    for folder in [path for path in (tmp_path / "site").rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    (tmp_path / "no home").touch()
    homes = dict.fromkeys(("HOME", "LFRIG_HOME", "XDG_CACHE_HOME"), str(tmp_path / "no home" / "here"))
    (tmp_path / "lfrig").mkdir()  # as the app makes in the documents folder
    np.save(tmp_path / "scene.npy", layered_views(64, 64))
    commands = (
        "capture x.h5 --scene scene.npy --model static-live",
        "info x.h5",
        "decode x.h5 --model static-live --out x.npy",
    )
    subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH, *commands],
        cwd=tmp_path,
        check=True,
        env=os.environ | homes | {"PYTHONPATH": str(tmp_path / "site")},
    )
    assert parallax(np.load(tmp_path / "x.npy")) == (1, 1)
