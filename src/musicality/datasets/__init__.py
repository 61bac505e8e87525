"""Folders of audio and annotations: opening, saving into, splitting and checking them."""

from musicality.datasets.dataset import Dataset, open_dataset
from musicality.datasets.meta import Meta
from musicality.datasets.saving import save_annotation
from musicality.datasets.track import Track

__all__ = ["Dataset", "Meta", "Track", "open_dataset", "save_annotation"]
