"""Converting a file of beats, or a folder of them, each paired with its song."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from musicality.audio import AUDIO_SUFFIXES
from musicality.batch.output_folder import collection_name, is_for_other_audio
from musicality.datasets import Track, open_dataset
from musicality.errors import MusicalityError, warn
from musicality.files import ANNOTATION_FILES, folded, owner_of, same_file
from musicality.formats import FORMATS, format_rhythm
from musicality.formats.dj.tags.in_place import mend
from musicality.formats.options import WriteOptions
from musicality.formats.reading import COUNTS_SUFFIX, fit_counts, sidecar_of
from musicality.formats.registry import COLLECTIONS
from musicality.formats.song import read_header
from musicality.formats.writing import write_collection, write_file, write_song
from musicality.rhythm import Rhythm


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """What `musicality convert` reads, and where and how it writes."""

    source: Path
    output: Path
    audio: Path | None
    collection: Path | None
    """A DJ program's export, of which the output is a copy with new grids."""
    in_place: bool
    read_options: dict[str, Any]
    write_options: dict[str, Any]
    emit: Callable[[bytes], None] | None = None
    """If given, it gets each result, and no file is written."""

    def run(self, formats: Sequence[str]) -> Iterator[str]:
        """Yields a message for each failure."""
        is_folder, is_several, files = os.path.isdir(self.source), len(formats) > 1, self._files()
        for format in formats:
            is_joined = format in COLLECTIONS and (self.collection or is_folder)
            songs: dict[Path, Callable[[], Rhythm]] = {}
            for file, track in files.items():
                try:
                    if not is_joined:
                        self._write(file, track, format, is_folder or is_several)
                    # A collection matches a song that was not found by its stem and folders.
                    elif (song := self._song(file, track) or file.with_suffix(".audio")) in songs:
                        yield f"{file}: another file has the beats of {song}"
                    else:
                        songs[song] = partial(self._read, file, track)
                except MusicalityError as error:
                    yield str(error)
            path = self.output / collection_name(format) if is_several else self.output
            if songs:
                yield from self._join(songs, format, path)

    def _join(self, songs: dict[Path, Callable[[], Rhythm]], format: str, path: Path) -> list[str]:
        try:
            options = WriteOptions(**self.write_options)
            merged = write_collection(format, songs, path, options, self.collection)
        except MusicalityError as error:
            return [str(error)]
        for message in (merged.kept | merged.changed).values():
            warn(message)
        return list(merged.failed.values())

    def _write(self, file: Path, track: Track, format: str, into_folder: bool) -> None:
        spec = FORMATS[format]
        song = self._song(file, track) if spec.uses_audio else None
        options = self.write_options | ({"audio": song} if song else {"title": file.stem})
        if spec.tags_the_song and not song:
            raise MusicalityError(f"{file}: its song was not found; see --audio")
        if song and spec.shows_curves(options):
            from musicality.tracker import Tracker

            options["activations"] = Tracker().activations(song)
        named = self.output / (track.id + spec.suffix_for(song))
        target = named if into_folder or os.path.isdir(self.output) else self.output
        if self.emit:
            self.emit(format_rhythm(self._read(file, track), format, **options))
        elif song and self.in_place:
            write_file(self._read(file, track), song, format, WriteOptions(**options))
        elif same_file(file, target):
            raise MusicalityError(f"{target}: is the input itself; choose another name")
        else:
            owners = {owner_of(each) for each in (file, *map(file.with_suffix, ANNOTATION_FILES))}
            origin = None if owners == {"us"} else file.name
            write_song(self._read(file, track), target, format, WriteOptions(**options), origin)

    def _files(self) -> dict[Path, Track]:
        if not os.path.isdir(source := self.source):
            if source.suffix.lower() in AUDIO_SUFFIXES:
                raise MusicalityError(f"{source}: is audio; find its beats with 'musicality track'")
            counts = sidecar_of(source, COUNTS_SUFFIX)
            return {source: Track(source.stem, annotation=source, _counts=counts)}
        found = {track.annotation: track for track in open_dataset(source).tracks}
        files = {file: t for file, t in found.items() if file and not same_file(file, self.output)}
        if not files:
            raise MusicalityError(f"{source}: has no files of beats; 'musicality track' makes them")
        return files

    def _read(self, file: Path, track: Track) -> Rhythm:
        seconds = self.audio and self.audio.is_file() and read_header(self.audio)[1]
        return fit_counts(track.read(**{"duration": seconds or None} | self.read_options), file)

    def _song(self, file: Path, track: Track) -> Path | None:
        if self.audio and not self.audio.is_dir():
            return self.audio
        if self.audio:
            name = folded(track.id.rpartition("/")[2])
            songs = self._songs[f"/{track.id}"] or self._songs[name]
        else:
            songs = [track.audio] if track.audio else _songs_near(file) * (file == self.source)
        if len(songs) > 1:
            raise MusicalityError(
                f"{file}: the song may be {songs[0]} or {songs[1]}; choose with --audio"
            )
        for song in songs:
            mend(song)
            if is_for_other_audio(file, song):
                raise MusicalityError(
                    f"{file}: was made for other audio than {song} now holds; "
                    "track that again, or name the file with --audio"
                )
        return next(iter(songs), None)

    @cached_property
    def _songs(self) -> dict[str, list[Path]]:
        """The songs in the folder `audio`, by a slash and their id, and by their names."""
        songs = defaultdict(list)
        for track in open_dataset(self.audio or "").tracks:
            if song := track.audio:
                for key in f"/{track.id}", folded(song.stem), folded(song.name):
                    songs[key].append(song)
        return songs


def _songs_near(file: Path) -> list[Path]:
    """Beside the file or, for one in a dataset's `annotations`, where the dataset keeps audio."""
    folders = [file.parent]
    if (parent := Path(os.path.abspath(file.parent))).name == "annotations":
        folders += [parent.parent / "tracks", parent.parent]
    for folder in filter(os.path.isdir, folders):
        audio = (each for each in sorted(folder.glob("*")) if each.suffix.lower() in AUDIO_SUFFIXES)
        if songs := [s for s in audio if folded(file.stem) in (folded(s.stem), folded(s.name))]:
            return songs
    return []
