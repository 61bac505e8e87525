"""From any network's curves to beats and labels. NumPy in and out."""

from musicality.postprocess.baseline import label_bar_position
from musicality.postprocess.events import readout
from musicality.postprocess.peaks import pick_peaks

__all__ = ["label_bar_position", "pick_peaks", "readout"]
