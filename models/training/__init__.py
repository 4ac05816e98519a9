"""Training. The only package that imports torch."""
