"""Disparity and its confidence. `estimating` joins the steps.

`matching` finds disparity in views, and `fusing` adds what a decoder's coded frames show. Their constants
were tuned on the scenes of `benchmarks/depth.py`, on procedural scenes and on textured planes. `refining`
then runs a small network, which was trained on procedural scenes only.
"""
