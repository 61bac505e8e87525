"""Tempo maps and markers for DAWs, video editors, players and rhythm games."""

from typing import TYPE_CHECKING

import lazy_loader

__all__ = ["cue_sheet", "dawproject", "games", "markers", "midi", "video"]

if TYPE_CHECKING:
    from musicality.formats.timelines import cue_sheet, dawproject, games, markers, midi, video
else:
    __getattr__, __dir__, _ = lazy_loader.attach(__name__, __all__)
