"""A dataset's parts: our own, which stay put as it grows, or its published splits and folds."""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from musicality.audio import AUDIO_SUFFIXES
from musicality.datasets.layout import (
    BEAT_THIS,
    loosely,
    shared_first_word,
    suffix_of,
    without_suffix,
)
from musicality.datasets.stored import read_stored, write_stored
from musicality.datasets.track import Track
from musicality.errors import InvalidValueError, MusicalityError, UnreadableError, quoted, warn
from musicality.files import folded, updating
from musicality.formats import ANNOTATION_SUFFIXES
from musicality.formats.text_files import MAX_LIST_MEGABYTES, read_text

SPLITS_FILE = "splits.json"
GROUPINGS = ("artist", "song")

_PUBLISHED_SPLIT, _PUBLISHED_FOLDS = "single.split", "*-folds.split"
_PUBLISHED_PARTS = {"train": "train", "test": "test"} | dict.fromkeys(
    ("val", "valid", "validation"), "validation"
)
_MISSING_NAMED = 10
_PUBLISHED_LINE = re.compile(r'(.*[^\s,;"])[\s,;"]+(\w+)')


@dataclass(frozen=True)
class Splits:
    """The ids in each part, and the rule that places a new track."""

    shares: Mapping[str, float] = field(
        default_factory=lambda: {"train": 0.8, "validation": 0.1, "test": 0.1}
    )
    seed: int = 0
    by: str = "artist"
    parts: Mapping[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_shares(self.shares)
        if self.by not in GROUPINGS:
            raise InvalidValueError(f"by must be {' or '.join(GROUPINGS)}, not {self.by!r}")


def assign(group: str, shares: Mapping[str, float], seed: int = 0) -> str:
    """The part for an artist, song or id, from a hash of that name alone.

    `shares` gives each part's weight, in any order and on any scale.
    """
    _check_shares(shares)
    digest = hashlib.sha256(f"{seed}:{_key(group)}".encode(errors="backslashreplace")).digest()
    point = int.from_bytes(digest[:6], "big") / 2**48 * sum(shares.values())
    for part in sorted(part for part in shares if shares[part]):
        point -= shares[part]
        if point < 0:
            break
    return part


def extend(splits: Splits, tracks: Iterable[Track]) -> Splits:
    """Place each new track with its relatives, or else by `assign`. No placed track moves."""
    placed = {id: part for part, ids in splits.parts.items() for id in ids}
    new_groups = []
    for family in _related_groups(tracks, splits.by):
        taken = sorted({placed[track.id] for track in family if track.id in placed})
        name = min(_name(track, splits.by) for track in family)
        if len(taken) > 1:
            warn(f"the tracks of '{name}' were already placed in {' and '.join(taken)}")
        part = taken[0] if taken else assign(name, splits.shares, splits.seed)
        for track in family:
            placed.setdefault(track.id, part)
        if not taken:
            new_groups.append([track.id for track in family])
    _fill_empty_parts(placed, new_groups, splits.shares)
    parts = {
        part: sorted(id for id in placed if placed[id] == part)
        for part in (*splits.shares, *splits.parts)
    }
    return Splits(splits.shares, splits.seed, splits.by, parts)


def _fill_empty_parts(
    placed: dict[str, str], new_groups: list[list[str]], shares: Mapping[str, float]
) -> None:
    """If a part would be empty, move the smallest new group of related tracks into it.

    A group moves only if its old part keeps some tracks.
    """
    for part in sorted(shares, key=lambda part: (-shares[part], part)):
        sizes = Counter(placed.values())
        spare = [ids for ids in new_groups if sizes[placed[ids[0]]] > len(ids)]
        if shares[part] and not sizes[part] and spare:
            placed.update(dict.fromkeys(min(spare, key=lambda ids: (len(ids), ids)), part))


def read_splits(folder: Path, tracks: Sequence[Track], fold: int | None = None) -> Splits | None:
    """The parts of the dataset with these tracks: a fold's, else our own, else the published ones.

    Fold k tests on k, validates on the next fold and trains on the rest, so that no choice made in
    training has seen the test tracks.
    """
    if fold is not None:
        folds = read_folds(folder, tracks, [fold])
        numbers = sorted(set(folds.values()))
        roles = {numbers[(numbers.index(fold) + 1) % len(numbers)]: "validation", fold: "test"}
        return _splits_of({id: roles.get(number, "train") for id, number in folds.items()})
    if stored := read_our_splits(folder):
        ids = _ids_by_name(tracks, {name for names in stored.parts.values() for name in names})
        parts = {part: [ids.get(n, n) for n in names] for part, names in stored.parts.items()}
        return replace(stored, parts=parts)
    published = _read_published(folder, tracks, _PUBLISHED_SPLIT)
    return _splits_of(published) if published else None


def read_folds(folder: Path, tracks: Sequence[Track], wanted: Iterable[int] = ()) -> dict[str, int]:
    """The published fold of each id. Raises unless the `wanted` folds are among them."""
    if not (folds := published_folds(folder, tracks)):
        raise MusicalityError(f"{folder}: has no published folds, in a file such as 8-folds.split")
    numbers = sorted(set(folds.values()))
    for fold in wanted:
        if fold not in numbers:
            raise InvalidValueError(
                f"{folder}: has no fold {fold!r}, only {', '.join(map(str, numbers))}"
            )
    return folds


def published_folds(folder: Path, tracks: Sequence[Track]) -> dict[str, int]:
    """The fold of each id; empty if the dataset has none."""
    return {id: int(k) for id, k in _read_published(folder, tracks, _PUBLISHED_FOLDS).items()}


def add_folds(folder: Path, tracks: Sequence[Track], folds: Mapping[str, int]) -> None:
    """List each id that has no fold yet in the dataset's file of folds."""
    listed = published_folds(folder, tracks)
    if lines := [f"{id}\t{fold}\n" for id, fold in folds.items() if id not in listed]:
        new = folder / _PUBLISHED_FOLDS.replace("*", str(len(set(folds.values()))))
        path = min(folder.glob(_PUBLISHED_FOLDS), default=new)
        old = read_text(path, MAX_LIST_MEGABYTES).splitlines() if path.exists() else []
        with updating(path) as scratch:
            scratch.write_text("\n".join([*old, "".join(lines)]), "utf-8")


def _splits_of(part_of: Mapping[str, str]) -> Splits:
    sizes = Counter(part_of.values())
    parts = {part: [id for id in part_of if part_of[id] == part] for part in sorted(sizes)}
    return Splits(shares=dict(sizes), parts=parts)


def _read_published(folder: Path, tracks: Sequence[Track], pattern: str) -> dict[str, str]:
    """Each id's part or fold. In a folder of datasets, each has files of its own."""
    placed: dict[str, str] = {}
    for inner in sorted({Path(), *(above for track in tracks for above in Path(track.id).parents)}):
        if path := min((folder / inner).glob(pattern), default=None):
            listed = _read_list(path, is_folds=pattern == _PUBLISHED_FOLDS)
            ids = _ids_by_name([t for t in tracks if inner in Path(t.id).parents], listed)
            if not ids:
                raise MusicalityError(f"{path}: names none of the dataset's tracks")
            sizes = Counter(listed.values())
            for name in sorted(listed.keys() - ids.keys()):
                if sizes[listed[name]] == 1 and pattern == _PUBLISHED_FOLDS:  # Such as a total.
                    warn(f"{path}: '{name}' is no track, so {listed.pop(name)} is no fold")
            placed |= {ids.get(name, (inner / name).as_posix()): listed[name] for name in listed}
    return placed


def _read_list(path: Path, is_folds: bool) -> dict[str, str]:
    """Lines of a name and its part or fold, as the Beat This! annotations have them."""
    try:
        lines = read_text(path, MAX_LIST_MEGABYTES).splitlines()
    except UnreadableError as error:
        raise MusicalityError(f"{path}: {error}") from error
    listed: dict[str, str] = {}
    for number, line in enumerate((line.strip(' \t\xa0,;"') for line in lines), 1):
        if not line or line.startswith("#"):
            continue
        match = _PUBLISHED_LINE.fullmatch(line[:1000])
        name, word = match.groups() if match else ("", "")
        if is_folds:
            value = str(int(word)) if word.isdecimal() else None
        else:
            value = _PUBLISHED_PARTS.get(word.lower())
        if value is None:
            wanted = "a fold's number" if is_folds else "train, val or test"
            raise MusicalityError(
                f"{path}: line {number}: expected a name and {wanted}, not {quoted(line)}"
            )
        if listed.setdefault(name, value) != value:
            raise MusicalityError(f"{path}: '{name}' is in both {listed[name]} and {value}")
    return listed


def _ids_by_name(tracks: Sequence[Track], names: Iterable[str]) -> dict[str, str]:
    """The track that each listed name stands for.

    A list may name a track by its annotation, with or without the set's name in front. Ids drop
    that word only while it is the folder's name, so this also follows a renamed folder.
    """
    listed = set(names)
    ids = {track.id: track.id for track in tracks if track.id in listed}
    free = {loosely(_bare(name)): name for name in sorted(listed - ids.keys())}
    others = [track for track in tracks if track.id not in ids]
    by_name: dict[str, set[str]] = defaultdict(set)
    for track in others:
        inner, _, own = track.id.rpartition("/")
        spellings = {own, _bare(own)}
        if track.annotation:
            spellings.add(stem := track.annotation.stem)
            if track.annotation.parent.name == BEAT_THIS:
                spellings.add(stem.partition("_")[2])
        for spelling in spellings:
            for key in loosely(spelling), loosely(f"{inner}/{spelling}"):
                by_name[key].add(track.id)
    unplaced = {track.id for track in others}
    # Once the editor has saved a track, only the list still has the set's name in front.
    has_set_name = bool(shared_first_word(listed))
    for drops_word in sorted({False, has_set_name}):
        for key, name in free.items():
            found = by_name.get(key.partition("_")[2] if drops_word else key, set()) & unplaced
            if len(found) == 1 and name not in ids:
                ids[name] = min(found)
                unplaced -= found
    return ids


def _bare(name: str) -> str:
    """The name without the suffix of a recording or an annotation."""
    is_file = suffix_of(name) in AUDIO_SUFFIXES | ANNOTATION_SUFFIXES
    return without_suffix(name) if is_file else name


def read_our_splits(folder: Path) -> Splits | None:
    path = folder / SPLITS_FILE
    if not (content := read_stored(path)):
        return None
    parts = content.get("parts")
    if not isinstance(parts, dict) or not all(
        isinstance(ids, list) and all(isinstance(id, str) for id in ids) for ids in parts.values()
    ):
        raise MusicalityError(f"{path}: 'parts' must give a list of ids for each part's name")
    first_part: dict[str, str] = {}
    for part, ids in parts.items():
        for id in ids:
            if first_part.setdefault(id, part) != part:
                raise MusicalityError(f"{path}: '{id}' is in both {first_part[id]} and {part}")
    shares = content.get("shares", {part: len(ids) or 1 for part, ids in parts.items()})
    try:
        return Splits(shares, content.get("seed", 0), content.get("by", "artist"), parts)
    except InvalidValueError as error:
        raise MusicalityError(f"{path}: {error}") from error


def write_splits(folder: Path, splits: Splits) -> None:
    write_stored(folder / SPLITS_FILE, asdict(splits))


def in_part(
    folder: Path, tracks: Sequence[Track], part: str | None, fold: int | None = None
) -> list[Track]:
    """Those of the dataset's tracks that are in one part. A fold's is "test" unless named."""
    if part is None and fold is None:
        return list(tracks)
    splits, part = read_splits(folder, tracks, fold), "test" if part is None else part
    if splits is None:
        raise MusicalityError(f"{folder}: has no splits; make them with 'musicality data split'")
    part = part if part in splits.parts else _PUBLISHED_PARTS.get(part, part)
    if part not in splits.parts:
        raise MusicalityError(f"{folder}: has no part '{part}', only {', '.join(splits.parts)}")
    ids = set(splits.parts[part])
    chosen = [track for track in tracks if track.id in ids]
    if ids and not chosen:
        raise MusicalityError(
            f"{folder}: has none of the {len(ids)} tracks that the part '{part}' lists, "
            f"such as '{min(ids)}'; were they renamed?"
        )
    if missing := sorted(ids - {track.id for track in chosen}):
        names = ", ".join(map(quoted, missing[:_MISSING_NAMED]))
        warn(f"{folder}: lacks {len(missing)} of the tracks that the part '{part}' lists: {names}")
    return chosen


def _check_shares(shares: Mapping[str, float]) -> None:
    weights = list(shares.values()) if isinstance(shares, Mapping) else []
    usable = all(isinstance(weight, int | float) and 0 <= weight < math.inf for weight in weights)
    if not usable or not 0 < sum(weights) < math.inf:
        raise InvalidValueError("shares must be numbers, 0 or more, and at least one above 0")


def _key(name: str) -> str:
    return " ".join(folded(name).split())


def _name(track: Track, by: str) -> str:
    return _key(track.group if by == "artist" else track.meta.song or track.id)


def _related_groups(tracks: Iterable[Track], by: str) -> list[list[Track]]:
    """Tracks linked by a song or, if `by` is "artist", by a song or an artist."""
    leaders: dict[tuple[str, str], tuple[str, str]] = {}

    def leader(node: tuple[str, str]) -> tuple[str, str]:
        while leaders.setdefault(node, node) != node:
            leaders[node] = node = leaders[leaders[node]]
        return node

    members = list(tracks)
    for track in members:
        for kind in ("song", by):
            if name := _key(getattr(track.meta, kind)):
                leaders[leader(("id", track.id))] = leader((kind, name))
    families: dict[tuple[str, str], list[Track]] = defaultdict(list)
    for track in members:
        families[leader(("id", track.id))].append(track)
    return list(families.values())
