"""A cue sheet, by which players and splitters find the songs of an album or a mix."""

from pathlib import Path

from musicality.errors import UnwritableError
from musicality.formats.options import SongOptions
from musicality.formats.song import as_text, describe_song
from musicality.rhythm import Piece, Rhythm

_FRAMES_PER_SECOND = 75
_MOST_TRACKS = 99
_FILE_TYPES = {".mp3": "MP3", ".aif": "AIFF", ".aiff": "AIFF"}
"""Every other audio file is a WAVE, as players expect of FLAC too."""


def write(rhythm: Rhythm, options: SongOptions) -> bytes:
    """A track for each piece. The first starts at 0, so that splitting loses no sound."""
    if len(rhythm.pieces) > _MOST_TRACKS:
        raise UnwritableError(
            f"a cue sheet holds {_MOST_TRACKS} tracks, and there are {len(rhythm.pieces)} pieces"
        )
    song = describe_song(rhythm, options.audio, options.title)
    audio = options.audio or Path(f"{song.title or 'audio'}.wav")
    names = {"PERFORMER": options.artist or song.artist, "TITLE": song.title}
    lines = [f"{key} {_quote(text)}" for key, text in names.items() if text]
    lines.append(f"FILE {_quote(audio.name)} {_FILE_TYPES.get(audio.suffix.lower(), 'WAVE')}")
    # An annotation has no pieces, and is one song.
    for number, piece in enumerate(rhythm.pieces or [Piece(0, 1, rhythm.tempo)], 1):
        seconds, frames = divmod(
            int(piece.start * _FRAMES_PER_SECOND) * (number > 1), _FRAMES_PER_SECOND
        )
        lines += [f"  TRACK {number:02} AUDIO", f'    TITLE "Piece {number}"']
        lines += [f"    REM BPM {piece.tempo:.2f}"] if piece.tempo else []
        lines.append(f"    INDEX 01 {seconds // 60:02}:{seconds % 60:02}:{frames:02}")
    return "".join(f"{line}\r\n" for line in lines).encode()


def _quote(text: str) -> str:
    """The format has no escapes, so a double quote becomes a single one."""
    return '"' + " ".join(as_text(text).splitlines()).replace('"', "'") + '"'
