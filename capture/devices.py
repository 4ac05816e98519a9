"""Opening the devices that a profile names."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

import filelock

from lfrig.capture.profile import CameraKind, Profile
from lfrig.capture.scheduler import MaskScheduler, PanelScheduler, Scheduler
from lfrig.capture.sequence import SequenceScheduler
from lfrig.capture.shutter import Shutter
from lfrig.core.errors import LfrigError
from lfrig.core.home import home
from lfrig.core.prompts import Ask
from lfrig.drivers import basler, spinnaker
from lfrig.drivers.clock import Clock
from lfrig.drivers.display import DisplayAperture
from lfrig.drivers.mounts import Ell14Mount, HandMount
from lfrig.lightfield.instrument import PanelInfo


@dataclass
class Devices:
    """The open camera and aperture. Closing `cleanup` releases them."""

    shutter: Shutter
    scheduler: Scheduler
    cleanup: ExitStack = field(default_factory=ExitStack)

    @property
    def panel(self) -> PanelInfo | None:
        return self.scheduler.aperture.info if isinstance(self.scheduler, PanelScheduler) else None


def list_cameras(kind: CameraKind) -> dict[str, str]:
    """The model of each camera of one vendor, by serial number. This may broadcast on the network."""
    return spinnaker.list_cameras() if kind == "spinnaker" else basler.list_cameras()


class RigInUseError(LfrigError):
    """Another lfrig, or another part of this one, has the devices."""


@contextmanager
def rig_lock() -> Iterator[None]:
    """Keep every other lfrig from the devices, for the length of a `with` block."""
    home().mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(home() / "rig.lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise RigInUseError("Another lfrig is using the rig. Close it first.") from None
    try:
        yield
    finally:
        lock.release()


def open_camera(profile: Profile) -> spinnaker.SpinnakerCamera | basler.BaslerCamera:
    if profile.camera == "spinnaker":
        return spinnaker.SpinnakerCamera(profile.serial)
    return basler.BaslerCamera(profile.serial)


def open_devices(profile: Profile, ask: Ask) -> Devices:
    """Open them, and keep the computer awake. That is asked per thread, so the same one must close them."""
    import wakepy  # slow to import

    with ExitStack() as stack:
        stack.enter_context(rig_lock())
        camera = stack.enter_context(closing(open_camera(profile)))
        shutter = Shutter(camera, Clock(), profile.settings)
        scheduler: Scheduler
        if profile.screen and profile.aperture == "display":
            scheduler = PanelScheduler(shutter, stack.enter_context(closing(DisplayAperture(profile.screen))))
        elif profile.aperture == "sequence":
            scheduler = SequenceScheduler(shutter)
        elif profile.aperture == "ell14":
            mount = stack.enter_context(closing(Ell14Mount(profile.port, profile.clockwise)))
            scheduler = MaskScheduler(shutter, mount)
        else:
            scheduler = MaskScheduler(shutter, HandMount(ask))
        stack.enter_context(wakepy.keep.presenting(on_fail="pass"))  # no sleep and no screen saver
        return Devices(shutter, scheduler, stack.pop_all())
