"""Cameras, apertures and rotation mounts, real and simulated."""
