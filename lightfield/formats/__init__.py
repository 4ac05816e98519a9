"""Light fields on disk."""

from lfrig.lightfield.formats.reading import read_light_field

__all__ = ["read_light_field"]
