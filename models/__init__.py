"""Decoders: the runtime, the shipped weights, evaluation and training."""
