"""The simulated bench: one optical model behind the Camera and Aperture protocols."""

from lfrig.drivers.simulated.bench import Bench
from lfrig.drivers.simulated.faults import Faults, Mishaps, PhaseResponse
from lfrig.drivers.simulated.scene import Scene

__all__ = ["Bench", "Faults", "Mishaps", "PhaseResponse", "Scene"]
