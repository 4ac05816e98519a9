"""Disparity and its confidence: from views (`matching`), or from a decoder and its coded frames (`fusing`).

The constants were tuned on the scenes of `benchmarks/depth.py`, on procedural scenes and on textured planes.
"""
