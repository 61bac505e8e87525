"""Swing, blues, country, Latin and ballroom pieces, played by the MMA program from a lead sheet."""

import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import symusic

from musicality.corpus.harmony import SOLOISTS, make_form, make_tune, swung
from musicality.corpus.jazz import ROOTS, LeadSheet, with_combo
from musicality.corpus.midi import load, read_parts
from musicality.corpus.score import Part, Random, Score, log_uniform
from musicality.errors import MusicalityError

# Meter, tempo range as people tap it, whether eighths swing, and the files of MMA's library.
_FAMILIES = [
    (4, 140, 280, True, "bebop fastswing gypsyjazz dixie quickstep charleston westernswing"),
    (4, 100, 200, True, "swing easyswing bigband jazzcombo modernjazz jazzguitar foxtrot strut"),
    (4, 100, 190, True, "folkyjazz descendingjazz countryswing softshoe yamaha/jazztrio"),
    (4, 60, 115, True, "slowjazz mellowjazz nitejazz evansish slowblues slowspiritual"),
    (4, 85, 175, True, "blues fastblues countryblues boggiewoggie shuffleboggie jive rb"),
    (4, 52, 85, True, "blues128 ballad128 rock-128 rb-ballad"),
    (4, 95, 150, False, "bossanova chacha rhumba beguine bolero tango lighttango calypso"),
    (4, 130, 200, False, "mambo salsa son cubanguitar samba merengue"),
    (4, 85, 170, False, "bluegrass hillcountry folk folkrock zydeco ragtime 50srock twist ska"),
    (4, 62, 110, False, "slowcountry folkballad guitarballad pianoballad hymn zoom/reggae"),
    (3, 84, 190, False, "waltz fastwaltz vienesewaltz frenchwaltz countrywaltz latinwaltz"),
    (3, 100, 200, True, "jazzwaltz fastjazzwaltz modernjazzwaltz"),
    (5, 130, 190, True, "jazz-54"),
]
_SHARES = np.array([3, 3, 1.5, 2, 3, 1.2, 2, 1.2, 2, 1.5, 1.3, 0.6, 0.2])
_GROOVE = re.compile(r"^\s*DefGroove\s+(\S+)", re.IGNORECASE | re.MULTILINE)


def make_accompaniment(random: Random, seconds: float, library: Path) -> Score:
    """A random family's groove, under generated chords and a tune. `library` is MMA's `lib`."""
    family = random.choice(len(_SHARES), p=_SHARES / _SHARES.sum())
    meter, low, high, swing, names = _FAMILIES[family]
    name, bpm = str(random.choice(names.split())), log_uniform(random, low, high)
    blues = bool(re.search("blues|boggie|rb", name)) and random.random() < 0.7
    form = make_form(random, meter, 1.4 * seconds * bpm / 60, blues=blues)
    division = 3 if swing and bpm < 85 else 4 if bpm < 100 else 2
    tune = make_tune(random, form, division, random.uniform(0.3, 0.9), random.uniform(0, 0.5))
    tune = swung(tune, bpm) if swing and division == 2 else tune
    parts = [Part(int(random.choice(SOLOISTS)), tune, melody=True)] * (random.random() < 0.85)
    sheet = LeadSheet.of(form, form.score(parts, bpm), sevenths=swing, blues=blues)
    return _accompanied(random, sheet, name, library)


def with_fitting_groove(random: Random, sheet: LeadSheet, library: Path) -> Score:
    """The sheet over a swung groove of its meter and tempo, or with a combo if MMA has none."""
    names = [
        name
        for meter, low, high, swing, family in _FAMILIES
        for name in family.split()
        if swing and meter == sheet.score.meter and low <= sheet.score.bpm <= high
    ]
    if not names:
        return with_combo(random, sheet)
    return _accompanied(random, sheet, str(random.choice(names)), library)


def _accompanied(random: Random, sheet: LeadSheet, name: str, library: Path) -> Score:
    style = library / f"{name if '/' in name else f'stdlib/{name}'}.mma"
    score, beats = sheet.score, len(sheet.chords)
    grooves = _GROOVE.findall(style.read_text(errors="replace"))
    grooves = [name for name in grooves if not re.search("(?i)intro|end|fill", name)] or grooves
    lines = [f"RndSeed {random.integers(1 << 30)}", f"Use {style}"]
    for bar in range(0, beats, score.meter):
        if not bar or score.phrase_bars[bar] == 0:
            lines.append(f"Groove {random.choice(grooves)}")
        lines.append(" ".join(ROOTS[root] + q for root, q in sheet.chords[bar : bar + score.meter]))
    midi = _play("\n".join(lines) + "\n", style)
    if not 0.8 < midi.end() / midi.tpq / beats < 1.2:
        raise MusicalityError(f"{style}: does not have {score.meter} beats in a bar")
    played = read_parts(midi, np.arange(beats + 1.0) * midi.tpq)
    return replace(score, parts=[*(replace(part, melody=False) for part in played), *score.parts])


def _play(chart: str, style: Path) -> symusic.Score:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "piece.mma").write_text(chart)
        done = subprocess.run(["mma", "piece.mma"], cwd=folder, capture_output=True, check=False)
        if done.returncode:
            raise MusicalityError(f"{style}: MMA could not play it")
        return load(Path(folder, "piece.mid"))
