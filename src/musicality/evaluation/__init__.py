"""Score any tracker against annotations, and say why it is wrong."""
