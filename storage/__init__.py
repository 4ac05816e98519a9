"""Captures and recordings on disk, pictures from other software, developing and export."""
