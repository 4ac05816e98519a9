from .card import ModelFile
from .catalog import load_decoder, load_model
from .decoder import Decoder

__all__ = ["Decoder", "ModelFile", "load_decoder", "load_model"]
