"""lfrig: capture, decode and calibrate with a coded-aperture light-field camera."""

import lazy_loader

# The names are in __init__.pyi. They are imported on first use, so that `lfrig --help` starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
