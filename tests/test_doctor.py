import fake_pyspin
import pytest
from typer.testing import CliRunner

import lfrig
from lfrig.app.cli import app
from lfrig.app.log import log_path
from lfrig.capture import Profile, doctor, inference_check, report
from lfrig.drivers.display import Screen, list_screens
from lfrig.drivers.simulated import Bench, Scene


def test_both_packages_of_onnx_runtime_are_named(tmp_path, monkeypatch):
    assert inference_check.clashing_packages() is None
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{name}-1.99.dist-info").mkdir()
        (tmp_path / f"{name}-1.99.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.99\n")
    monkeypatch.syspath_prepend(tmp_path)
    (found,) = doctor._inference()
    assert found.status == "note" and "pip uninstall -y onnxruntime onnxruntime-gpu" in found.remedy


@pytest.mark.parametrize(
    ("said", "cause", "cure"),
    [
        ("libcudnn.so.9: cannot open shared object file", "libraries are missing", "[cuda]"),
        ("CUDA failure 35: CUDA driver version is insufficient", "driver is older", "Update the driver"),
        ("cudaErrorNoKernelImageForDevice", "Pascal", "==1.23"),
        ("something new", "something new", "pip install"),
    ],
)
def test_cuda_that_fails_gets_its_cause_from_the_native_error_output(monkeypatch, caplog, said, cause, cure):
    monkeypatch.setattr(inference_check, "_TRIAL", f"import os; os.write(2, {said.encode()!r})")
    found = inference_check.why_not_cuda()
    assert cause in found[0] and cure in found[1] and said in caplog.text


def test_a_script_in_the_current_folder_does_not_replace_a_standard_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "queue.py").write_text("raise SystemExit('the script of a user')")
    monkeypatch.setattr(inference_check, "_TRIAL", "import queue; print(queue.Queue.__name__)")
    assert inference_check.why_not_cuda()[0] == "CUDA fails (Queue)."
    assert len(list_screens()) == 1


def test_the_disk_is_checked_for_a_folder_that_is_yet_to_be_made(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "TRIAL_MB", 1)
    (found,) = doctor._disk(tmp_path / "new" / "captures")
    assert "MB/s" in found.summary and list(tmp_path.iterdir()) == []
    (tmp_path / "a file").touch()
    with pytest.raises(lfrig.LfrigError, match=r"Nothing can be written in .*a file:"):
        next(doctor._disk(tmp_path / "a file"))


def test_the_report_has_what_a_distant_helper_needs(install_pyspin, monkeypatch, tmp_path):
    bench = Bench(Scene.flat((32, 48), 5, 0.5))
    device = install_pyspin(bench)
    for module in (doctor, report):
        monkeypatch.setattr(module, "list_screens", lambda: [Screen(name="desk"), Screen(name="lcos")])
    monkeypatch.setattr(doctor, "_disk", lambda folder: [])
    Profile(camera="spinnaker", serial=fake_pyspin.SERIAL, aperture="hand").save()
    with lfrig.Rig.open(ask=bench.answer) as rig:
        rig.calibrate()
        assert "Not gathered: Another lfrig" in report.doctor_report([], log_path())
    log_path().write_bytes(b"old\n" * 500 + b"the last line \xff\n")
    before, command = device.values(), ["doctor", "--report", str(tmp_path / "report.txt")]
    assert CliRunner().invoke(app, command).exit_code == 0
    text = (tmp_path / "report.txt").read_text(encoding="utf-8")
    wanted = [
        "numpy ",
        "GainAuto = Continuous -> Off",
        '"lcos"',
        "MB arrives",
        "dark (good)",
        "the last line",
    ]
    assert [part for part in wanted if part not in text] == []
    assert len(text) < 20_000 and device.values() == before
    assert isinstance(CliRunner().invoke(app, command).exception, lfrig.LfrigError)
