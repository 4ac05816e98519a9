"""The window."""

from lfrig.app.window.launch import run

__all__ = ["run"]
