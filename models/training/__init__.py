"""Training. Only this package and `models.definition` import torch."""
