"""Light fields, their file formats and procedural scenes, and the plain vocabulary that all layers share."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
