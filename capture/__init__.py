"""The rig: scheduling frames, the live pipeline, captures and recordings."""
