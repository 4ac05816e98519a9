"""Light fields on disk."""
