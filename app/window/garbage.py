"""Python's garbage collection, kept on the window's thread.

Left alone, it runs on whichever thread allocates. A widget that it frees on another thread crashes Qt.
"""

import gc

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 200


class GarbageCollector(QTimer):
    """Takes the place of automatic collection, from now until `release`."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        self.timeout.connect(self._collect_if_due)
        self.start(_INTERVAL_MS)

    def release(self) -> None:
        """Free what is left, and let Python collect by itself again."""
        self.stop()
        gc.collect()
        gc.enable()

    def _collect_if_due(self) -> None:
        counts, thresholds = gc.get_count(), gc.get_threshold()
        if counts[0] > thresholds[0]:
            gc.collect(max(age for age in range(3) if counts[age] > thresholds[age]))
