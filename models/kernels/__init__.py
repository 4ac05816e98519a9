"""The decoders' fast path on the processor. `models.definition` says what it must compute."""
