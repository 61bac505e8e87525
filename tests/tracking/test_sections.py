"""Sections, and the counts that are decoded with them."""

from itertools import pairwise

import numpy as np
import pytest
from synth import RATE, drums, hiss, place, rhythm_of, silence, tone

from musicality import Hints, Section
from musicality.demo import play
from musicality.postprocess.names import name_sections
from musicality.postprocess.settings import DecoderSettings

BAR_SECONDS = 2


def part(kind, bars):
    """A verse is the plain groove; a chorus is louder, with a crash and a riff over it."""
    if kind == "break":
        return 0.3 * tone([196, 247, 294], bars * BAR_SECONDS, 1.5)
    piece = play(rhythm_of([4] * bars, 120, start=0), RATE)
    if kind == "intro":
        return 0.25 * piece
    place(piece, [0], 0.15 * hiss(1.5, 0.5))
    if kind == "verse":
        return 0.6 * piece
    for step, hertz in enumerate(np.resize([740, 932, 1109, 932, 831], bars * 8)):
        place(piece, [step / 4], 0.5 * tone([hertz, 1.5 * hertz, 2 * hertz], 0.24, 0.2))
    return piece


def song(form):
    starts = 0.5 + BAR_SECONDS * np.cumsum([0, *(bars for _, bars in form)])[:-1]
    return np.concatenate([silence(0.5), *(part(*piece) for piece in form)]), starts


@pytest.fixture(scope="module")
def plain(tracker):
    return tracker.activations(song([("verse", 8), ("chorus", 8)] * 2)[0], RATE)


def test_a_letter_repeats_when_the_music_does(tracker, plain):
    found = tracker.decode(plain)
    assert [(s.label, s.bars) for s in found.sections] == [("A", 8), ("B", 8)] * 2
    assert {s.start for s in found.sections} <= set(found.downbeats)
    assert all(before.end == after.start for before, after in pairwise(found.sections))
    assert [s.loudness > 0 for s in found.sections] == [False, True] * 2


@pytest.mark.parametrize(
    "form",
    [
        [("intro", 2), ("verse", 8), ("chorus", 9), ("verse", 8), ("break", 1), ("chorus", 8)],
        [("intro", 2), ("chorus", 8), ("break", 1), ("verse", 9), ("chorus", 8), ("verse", 8)],
    ],
)
def test_every_section_starts_on_count_one(tracker, form):
    samples, starts = song(form)
    found = tracker(samples, RATE)
    ones = found.beats[found.counts == 1]
    wanted = starts[[kind != "break" for kind, _ in form]]
    assert np.abs(ones[:, None] - wanted).min(axis=0).max() < 0.03
    assert ((np.diff(found.counts) == 1) | (found.counts[1:] == 1)).all()


def test_a_persons_sections_are_kept_and_counted_from(tracker, plain):
    given = [Section(0.5, 18.45, "Opening"), Section(18.45, 64)]
    found = tracker.decode(plain, Hints(sections=given))
    assert [(s.start, s.label, s.bars) for s in found.sections] == [
        (0.5, "Opening", 9),
        (18.45, "B", 23),
    ]
    assert found.counts[32:44].tolist() == [1, 2, 3, 4, 1, 2, 3, 4, 5, 6, 7, 8]


def test_a_last_chord_is_no_section_of_its_own(tracker):
    samples = np.concatenate([song([("verse", 8), ("verse", 8)])[0], part("chorus", 1)[:RATE]])
    last = tracker(samples, RATE).sections[-1]
    assert last.end - last.start > BAR_SECONDS


@pytest.mark.parametrize("bars", [12, 16])
def test_a_long_verse_is_one_section_and_the_louder_part_is_the_chorus(tracker, bars):
    found = tracker(song([("verse", bars), ("chorus", 8)] * 2)[0], RATE)
    described = [(s.label, s.bars, s.name) for s in found.sections]
    assert described == [("A", bars, "verse"), ("B", 8, "chorus")] * 2


def form_of(text, loudness=None):
    """Sections of 16 s for capitals, and of 8 s for small letters."""
    edges = np.cumsum([0, *(16 if letter.isupper() else 8 for letter in text)]).tolist()
    return [
        Section(start, end, letter.upper(), loudness=(loudness or {}).get(letter, 0))
        for letter, (start, end) in zip(text, pairwise(edges), strict=True)
    ]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("iABABCBBo", "intro verse chorus verse chorus bridge chorus chorus outro"),
        ("iAABABAo", "intro verse verse bridge verse bridge verse outro"),
        ("ABAB", "verse chorus verse chorus"),
        ("iAAAAo", "intro verse verse verse verse outro"),
    ],
)
def test_common_forms_get_their_names(text, names):
    form, true = form_of(text, {"B": 1}), names.split()
    assert name_sections(form, DecoderSettings(name_threshold=0)) == true
    sure = name_sections(form, DecoderSettings())
    assert all(name in (right, None) for name, right in zip(sure, true, strict=True))
    assert {"verse", "chorus"} & {*sure}


@pytest.mark.parametrize("text", ["ABCDEFG", "AAAA", "ABAB" * 16], ids=["fugue", "loop", "mix"])
def test_an_unclear_form_gets_no_names(text):
    assert set(name_sections(form_of(text), DecoderSettings())) == {None}


def test_a_persons_label_decides_the_name(tracker, plain):
    given = [
        Section(0.5 + 16 * n, 16.5 + 16 * n, text) for n, text in enumerate(["Refrain", "Solo"])
    ]
    found = tracker.decode(plain, Hints(sections=given))
    assert [(s.label, s.name) for s in found.sections] == [("Refrain", "chorus"), ("Solo", None)]


def test_a_repeat_in_a_higher_key_keeps_its_letter(tracker):
    def chords(roots, up=0):
        samples = drums([{"kick": [0, 8], "snare": [4, 12], "hat": range(0, 16, 2)}] * 8, 120)
        for bar, root in enumerate(roots):
            notes = 110 * 2 ** ((root + up + np.array([0, 12, 16, 19])) / 12)
            place(samples, [2 * bar], 0.8 * tone(notes, 2, 3))
        return place(samples, [0], 0.15 * hiss(1.5, 0.5))

    verse, chorus = [0, 5, 0, 7, 0, 5, 7, 7], [5, 7, 3, 10, 8, 3, 10, 0]
    parts = chords(verse), chords(chorus), chords(verse), chords(chorus), chords(verse, 2)
    assert [s.label for s in tracker(np.concatenate(parts), RATE).sections] == list("ABABA")


def test_parts_over_one_loop_of_chords_differ_by_their_sound_whatever_their_lengths(tracker):
    form = [("intro", 2), ("verse", 8), ("chorus", 9), ("verse", 8), ("chorus", 8)]
    names = [section.name for section in tracker(song(form)[0], RATE).sections]
    assert names == [kind for kind, _ in form]


def chord_bars(roots, gain=1.0):
    samples = drums([{"kick": [0, 8], "snare": [4, 12], "hat": range(0, 16, 2)}] * len(roots), 120)
    for bar, root in enumerate(roots):
        place(
            samples,
            [2 * bar],
            0.8 * tone(110 * 2 ** ((root + np.array([0, 12, 16, 19])) / 12), 2, 3),
        )
    return gain * place(samples, [0], 0.15 * hiss(1.5, 0.5))


@pytest.mark.parametrize("seed", range(4))
def test_a_verse_that_repeats_its_chords_is_one_section(tracker, seed):
    random = np.random.default_rng(seed)
    verse, chorus = (np.append(0, random.permutation(roots)) for roots in ([5, 7, 2], [3, 8, 10]))
    parts = [chord_bars(np.tile(verse, 4), 0.6), chord_bars(np.tile(chorus + 3, 2))] * 2
    found = tracker(np.concatenate(parts), RATE)
    assert [(s.label, s.bars) for s in found.sections] == [("A", 16), ("B", 8)] * 2


@pytest.mark.slow
@pytest.mark.parametrize(("parts", "bars"), [(2, 320), (5, 600)])
def test_a_long_piece_keeps_its_letters(request, tracker, parts, bars):
    random = np.random.default_rng(parts)
    rounds = -(-(bars + random.integers(40)) // (8 * parts))
    clip = np.concatenate([chord_bars(roots) for roots in random.integers(12, size=(parts, 8))])
    found = tracker(np.tile(clip, rounds), RATE)
    assert len(found.pieces) == 1
    middles = 8 * BAR_SECONDS * (np.arange(parts * rounds) + 0.5)
    labels = [next(s.label for s in found.sections if s.end > middle) for middle in middles]
    assert labels == labels[:parts] * rounds
    assert len(set(labels)) > parts / 2
    if parts == 5:
        request.applymarker(pytest.mark.xfail(strict=True, reason="one late boundary is missed"))
    assert [section.label for section in found.sections] == labels
