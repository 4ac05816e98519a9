"""`lfrig doctor`: checks of the computer and the devices that a rig needs."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lfrig.capture.devices import RigInUseError, list_cameras, open_camera, rig_lock
from lfrig.capture.inference_check import INSTALL_CUDA, clashing_packages, why_not_cuda
from lfrig.capture.profile import CameraKind, Profile
from lfrig.capture.shutter import LINK_REMEDY, Shutter
from lfrig.core.errors import LfrigError
from lfrig.core.files import free_bytes
from lfrig.core.nvidia import has_nvidia_driver
from lfrig.drivers.clock import Clock
from lfrig.drivers.display import list_screens
from lfrig.drivers.protocols import Camera

USB_BUFFER = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
USB_BUFFER_MB = 1000
VIDEO_MB_PER_S = 35  # 1384×1036, 16 bits, 12 frames/s
TEN_MINUTES_GB = VIDEO_MB_PER_S * 600 / 1000
TRIAL_MB = 64
SLOW_TRANSFER_S = 0.1
VENDORS: dict[CameraKind, str] = {"spinnaker": "FLIR", "basler": "Basler"}


@dataclass(frozen=True)
class Diagnosis:
    """The result of one check.

    Attributes:
        topic: What was checked.
        status: It is "fail" only if the rig that is set up cannot work.
        summary: What was found.
        remedy: What to do about it, if anything.
    """

    topic: str
    status: Literal["ok", "note", "fail"]
    summary: str
    remedy: str = ""


def examine(folder: Path) -> list[Diagnosis]:
    """Run every check. `folder` is where recordings will go."""
    profile, about_profile = _load_profile()
    diagnoses = [about_profile]
    camera_kind = profile.camera if profile else None

    def check(topic: str, run: Callable[[], Iterator[Diagnosis]], is_needed: bool = True) -> None:
        try:
            diagnoses.extend(run())
        except (LfrigError, OSError) as error:
            diagnoses.append(Diagnosis(topic, "fail" if is_needed else "note", str(error)))

    check("FLIR cameras", lambda: _cameras("spinnaker", profile), is_needed=camera_kind == "spinnaker")
    # Looking for cameras broadcasts on the network, so the optional vendor is asked only where it is used.
    if camera_kind == "basler":
        check("Basler cameras", lambda: _cameras("basler", profile))
    if profile and not any(each.status == "fail" for each in diagnoses):
        check("Camera link", lambda: _link(profile))
    check("Screens", lambda: _screens(profile), is_needed=bool(profile and profile.screen))
    check("Inference", _inference)
    check("Disk", lambda: _disk(folder))
    check("USB buffer", _usb, is_needed=False)
    return diagnoses


def _load_profile() -> tuple[Profile | None, Diagnosis]:
    try:
        profile = Profile.load()
    except LfrigError as error:
        return None, Diagnosis("Rig", "fail" if Profile.path().exists() else "note", str(error))
    summary = f"{VENDORS[profile.camera]} {profile.serial} with a {profile.aperture} aperture."
    return profile, Diagnosis("Rig", "ok", summary)


def _cameras(kind: CameraKind, profile: Profile | None) -> Iterator[Diagnosis]:
    topic, cameras = f"{VENDORS[kind]} cameras", list_cameras(kind)
    names = ", ".join(f"{model} {serial}" for serial, model in cameras.items())
    found = f"The SDK works. Found: {names or 'none'}."
    if profile and profile.camera == kind and profile.serial not in cameras:
        raise LfrigError(
            f"{found} Check the cable of {profile.serial}; "
            "on Linux, join the vendor's USB group (flirimaging)."
        )
    if cameras:
        yield Diagnosis(topic, "ok", found)
    else:
        yield Diagnosis(topic, "note", found, "Check the cable and power.")


def _link(profile: Profile) -> Iterator[Diagnosis]:
    try:
        with rig_lock(), closing(open_camera(profile)) as camera:
            yield time_camera(camera, profile)
    except RigInUseError:
        yield Diagnosis("Camera link", "ok", "Not timed, since lfrig has the camera open.")


def time_camera(camera: Camera, profile: Profile) -> Diagnosis:
    """Time the camera's link with a few short exposures, at the profile's frame size."""
    shutter = Shutter(camera, Clock(), profile.settings.model_copy(update={"trigger": "Software"}))
    shutter.time_link()
    summary = (
        f"A frame of {shutter.state.frame_bytes / 1e6:.1f} MB arrives {shutter.transfer_s * 1000:.0f} ms "
        f"after its exposure, and a trigger takes {shutter.triggering_s * 1000:.1f} ms."
    )
    if shutter.transfer_s > SLOW_TRANSFER_S:
        return Diagnosis("Camera link", "note", summary, f"That is a slow link. {LINK_REMEDY}")
    return Diagnosis("Camera link", "ok", summary)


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
    folder, free_gb = folder.resolve(), free_bytes(folder) / 1e9
    nearest = next(each for each in (folder, *folder.parents) if each.exists())  # it may be made later
    try:
        mb_per_s = _write_speed_mb_per_s(nearest)
    except OSError as error:
        raise LfrigError(f"Nothing can be written in {nearest}: {error.strerror}. Choose another.") from None
    summary = f"{mb_per_s:.0f} MB/s, {free_gb:.0f} GB free in {folder}."
    if mb_per_s > 1.5 * VIDEO_MB_PER_S and free_gb > TEN_MINUTES_GB:
        yield Diagnosis("Disk", "ok", summary)
    else:
        needs = f"Ten minutes of video need {VIDEO_MB_PER_S} MB/s and {TEN_MINUTES_GB:.0f} GB."
        yield Diagnosis("Disk", "note", summary, f"{needs} Record to a local SSD.")


def _write_speed_mb_per_s(folder: Path) -> float:
    megabyte = os.urandom(1_000_000)  # random, since some disks compress
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        start = time.perf_counter()
        for _ in range(TRIAL_MB):
            file.write(megabyte)
        os.fsync(file.fileno())
        return TRIAL_MB / (time.perf_counter() - start)


def _usb() -> Iterator[Diagnosis]:
    size_mb = int(USB_BUFFER.read_text()) if USB_BUFFER.exists() else 0  # Linux's zero is no limit
    if size_mb == 0:
        yield Diagnosis("USB buffer", "ok", "This system has no limit to raise.")
    elif size_mb < USB_BUFFER_MB:
        remedy = f"Add usbcore.usbfs_memory_mb={USB_BUFFER_MB} to the kernel's command line."
        yield Diagnosis("USB buffer", "note", f"{size_mb} MB, which loses frames.", remedy)
    else:
        yield Diagnosis("USB buffer", "ok", f"{size_mb} MB.")
