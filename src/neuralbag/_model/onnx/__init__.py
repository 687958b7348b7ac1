"""Export a model as one ONNX graph, from raw columns to answers. docs/onnx.md describes both ends."""

from .export import write_onnx

__all__ = ["write_onnx"]
