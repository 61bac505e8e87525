"""Judging and adjusting a trained model on annotated tracks, without PyTorch."""
