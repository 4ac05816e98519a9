"""The decoder, from frames to views, as plain torch code.

Training runs it, plain graphs are traced from it, and `models.kernels` must give the same views.
Pictures are (batch, channel, y, x) here, and frames (batch, frame, channel, y, x).
"""
