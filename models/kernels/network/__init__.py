"""Run one of a model's networks on the processor: in ONNX Runtime, or in lfrig's own kernels."""
