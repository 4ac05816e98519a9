"""Light fields, their file formats and procedural scenes, and the plain vocabulary that all layers share."""
