"""From any network's curves to beats and labels. NumPy in and out."""
