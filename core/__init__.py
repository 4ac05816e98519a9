"""What every layer needs: errors, findings, safe files, progress, kernels, threads and process tuning."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
