"""Whatever touches devices: the engine that owns them, `Rig`, schedulers, the recorder and the preview."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
