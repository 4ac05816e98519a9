"""Where lfrig keeps its own files."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """Holds the profile, settings, calibrations and log. LFRIG_HOME moves it."""
    return Path(os.environ.get("LFRIG_HOME") or platformdirs.user_data_dir("lfrig", appauthor=False))
