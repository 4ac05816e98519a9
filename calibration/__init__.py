"""Measuring the rig, the results, and correcting frames with them."""
