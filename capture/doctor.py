"""Checks of everything around lfrig that a rig needs."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lfrig.capture.devices import RigInUseError, list_cameras, open_camera, rig_lock
from lfrig.capture.inference_check import INSTALL_CUDA, clashing_packages, has_nvidia_driver, why_not_cuda
from lfrig.capture.profile import CameraKind, Profile
from lfrig.capture.shutter import LINK_REMEDY, Shutter
from lfrig.core.errors import LfrigError
from lfrig.core.files import free_bytes
from lfrig.drivers.clock import Clock
from lfrig.drivers.display import list_screens
from lfrig.drivers.protocols import Camera

USB_BUFFER = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
VIDEO_MB_PER_S = 35  # 1384×1036, 16 bits, 12 frames/s
SLOW_TRANSFER_S = 0.1
VENDORS: dict[CameraKind, str] = {"spinnaker": "FLIR", "basler": "Basler"}


@dataclass(frozen=True)
class Diagnosis:
    topic: str
    status: Literal["ok", "note", "fail"]  # it fails only if it stops the rig that is set up
    summary: str
    remedy: str = ""


def examine(folder: Path) -> list[Diagnosis]:
    diagnoses, profile = [], None
    try:
        profile = Profile.load()
        diagnoses.append(
            Diagnosis(
                "Rig", "ok", f"{VENDORS[profile.camera]} {profile.serial} with a {profile.aperture} aperture."
            )
        )
    except LfrigError as error:
        diagnoses.append(Diagnosis("Rig", "fail" if Profile.path().exists() else "note", str(error)))
    checks: list[tuple[str, bool, Callable[[], Iterator[Diagnosis]]]] = [
        (
            "FLIR cameras",
            bool(profile and profile.camera == "spinnaker"),
            lambda: _cameras("spinnaker", profile),
        ),
        ("Basler cameras", bool(profile and profile.camera == "basler"), lambda: _cameras("basler", profile)),
        ("Camera link", True, lambda: _link(profile, diagnoses)),
        ("Screens", bool(profile and profile.screen), lambda: _screens(profile)),
        ("Inference", True, _inference),
        ("Disk", True, lambda: _disk(folder)),
        ("USB buffer", False, _usb),
    ]
    for topic, needed, check in checks:
        try:
            diagnoses += check()
        except (LfrigError, OSError) as error:
            diagnoses.append(Diagnosis(topic, "fail" if needed else "note", str(error)))
    return diagnoses


def _cameras(kind: CameraKind, profile: Profile | None) -> Iterator[Diagnosis]:
    topic = f"{VENDORS[kind]} cameras"
    # Looking for cameras broadcasts on the network, so the optional vendor is asked only where it is used.
    if kind == "basler" and not (profile and profile.camera == kind):
        return
    cameras = list_cameras(kind)
    found = (
        "The SDK works. Found: "
        + (", ".join(f"{model} {serial}" for serial, model in cameras.items()) or "none")
        + "."
    )
    if profile and profile.camera == kind and profile.serial not in cameras:
        raise LfrigError(
            f"{found} Check the cable of {profile.serial}; "
            "on Linux, join the vendor's USB group (flirimaging)."
        )
    yield Diagnosis(
        topic, "ok" if cameras else "note", found, "" if cameras else "Check the cable and power."
    )


def _link(profile: Profile | None, so_far: list[Diagnosis]) -> Iterator[Diagnosis]:
    if profile and not any(each.status == "fail" for each in so_far):
        try:
            with rig_lock(), closing(open_camera(profile)) as camera:
                yield time_camera(camera, profile)
        except RigInUseError:
            yield Diagnosis("Camera link", "ok", "Not timed, since lfrig has the camera open.")


def time_camera(camera: Camera, profile: Profile) -> Diagnosis:
    """Takes a few short exposures, at the profile's frame size."""
    shutter = Shutter(camera, Clock(), profile.settings.model_copy(update={"trigger": "Software"}))
    shutter.time_link()
    slow = shutter.transfer_s > SLOW_TRANSFER_S
    return Diagnosis(
        "Camera link",
        "note" if slow else "ok",
        f"A frame of {shutter.state.frame_bytes / 1e6:.1f} MB arrives {shutter.transfer_s * 1000:.0f} ms "
        f"after its exposure, and a trigger takes {shutter.triggering_s * 1000:.1f} ms.",
        f"That is a slow link. {LINK_REMEDY}" if slow else "",
    )


def _screens(profile: Profile | None) -> Iterator[Diagnosis]:
    screens = list_screens()
    found = "; ".join(screen.label for screen in screens) + "."
    if len(screens) < 2 or (profile and profile.screen and profile.screen.find_in(screens) is None):
        raise LfrigError(f"{found} Plug in the LCoS, and extend the desktop to it.")
    yield Diagnosis("Screens", "ok", found)


def _inference() -> Iterator[Diagnosis]:
    clash = clashing_packages()
    try:
        # Not at the top, so that an installation that is broken can still be examined.
        from lfrig.models.catalog import load_decoder

        provider = load_decoder("static-live").provider
    except (ImportError, AttributeError) as error:
        cause, cure = clash or (f"ONNX Runtime cannot be loaded ({error}).", "Install lfrig again.")
        yield Diagnosis("Inference", "fail", cause, cure)
        return
    if clash:
        yield Diagnosis("Inference", "note", f"{provider}. {clash[0]}", clash[1])
    elif "CUDA" in provider:
        yield Diagnosis("Inference", "ok", f"{provider}.")
    elif has_nvidia_driver():
        cause, cure = why_not_cuda()
        yield Diagnosis("Inference", "note", f"{provider}. {cause}", cure)
    else:
        remedy = f"To use an NVIDIA GPU, install its driver, which is missing, and `{INSTALL_CUDA}`."
        yield Diagnosis("Inference", "ok", f"{provider}.", remedy)


def _disk(folder: Path) -> Iterator[Diagnosis]:
    free_gb, block = free_bytes(folder) / 1e9, os.urandom(1_000_000)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        start = time.perf_counter()
        for _ in range(64):
            file.write(block)
        os.fsync(file.fileno())
        speed = 64 / (time.perf_counter() - start)
    good = speed > 1.5 * VIDEO_MB_PER_S and free_gb > 0.6 * VIDEO_MB_PER_S
    remedy = (
        f"Ten minutes of video need {VIDEO_MB_PER_S} MB/s and {0.6 * VIDEO_MB_PER_S:.0f} GB. "
        "Record to a local SSD."
    )
    yield Diagnosis(
        "Disk",
        "ok" if good else "note",
        f"{speed:.0f} MB/s, {free_gb:.0f} GB free in {folder.resolve()}.",
        "" if good else remedy,
    )


def _usb() -> Iterator[Diagnosis]:
    if not USB_BUFFER.exists():
        yield Diagnosis("USB buffer", "ok", "This system has no limit to raise.")
    elif 0 < (size := int(USB_BUFFER.read_text())) < 1000:
        yield Diagnosis(
            "USB buffer",
            "note",
            f"{size} MB, which loses frames.",
            "Add usbcore.usbfs_memory_mb=1000 to the kernel's command line.",
        )
    else:
        yield Diagnosis("USB buffer", "ok", f"{size or 'Unlimited'} MB.")
