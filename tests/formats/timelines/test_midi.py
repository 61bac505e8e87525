import io
from itertools import pairwise

import mido
import numpy as np
import pytest
import symusic
from formats.rhythms import in_four, performances, quick
from hypothesis import given
from hypothesis import strategies as st

from musicality import MusicalityWarning, Rhythm
from musicality.formats import format_rhythm


class Played:
    """A tempo map as a sequencer lays it out."""

    def __init__(self, rhythm, **options):
        file = mido.MidiFile(file=io.BytesIO(format_rhythm(rhythm, "midi", **options)))
        ticks = np.cumsum([message.time for message in file.merged_track])
        seconds = np.cumsum([message.time for message in file])
        events = list(zip(ticks, seconds, file.merged_track, strict=True))
        self.tempi = [(tick, m.tempo) for tick, _, m in events if m.type == "set_tempo"]
        self.notes = np.array([time for _, time, m in events if m.type == "note_on"])
        self.last_note_tick = max(tick for tick, _, m in events if m.type == "note_off")
        signatures = [(tick, m) for tick, _, m in events if m.type == "time_signature"]
        self.meters = [(m.numerator, m.denominator) for _, m in signatures]
        lines, self.has_short_bar = [], False
        for (start, meter), (stop, following) in pairwise([*signatures, (ticks[-1], None)]):
            bar = 4 * file.ticks_per_beat * meter.numerator // meter.denominator
            if following and (stop - start) % bar:
                assert start == 0 and stop < bar, "only the first bar may be cut short"
                assert (meter.numerator, 4) != (following.numerator, following.denominator)
                self.has_short_bar = True
            lines += range(start, stop, bar)
        self.bar_lines = np.interp(lines, ticks, seconds)


@quick
@given(performances())
def test_after_the_lead_in_bar_lines_and_downbeats_are_the_same(rhythm):
    played = Played(rhythm)
    beats = rhythm.beats.copy()
    if played.notes[0] == 0:  # Too early for a lead-in at any sensible tempo.
        assert beats[0] < np.diff(beats[:6]).max() / 24
        beats[0] = 0
    downbeats = beats[rhythm.positions == 1]
    lines = played.bar_lines[played.bar_lines > downbeats[0] - 0.0021]
    np.testing.assert_allclose(lines, downbeats, rtol=0, atol=0.0021)
    np.testing.assert_allclose(played.notes, beats, rtol=0, atol=0.0021)
    assert played.last_note_tick > played.tempi[-1][0]


@quick
@given(performances(pauses=True))
def test_downbeats_keep_their_bar_lines_across_a_pause(rhythm):
    distances = np.abs(Played(rhythm).bar_lines - rhythm.downbeats[:, None]).min(axis=1)
    assert distances[rhythm.downbeats > 0.05].max(initial=0) < 0.0021


def test_a_pause_is_filled_with_bars_at_the_tempo_of_the_music():
    played = Played(in_four([0.5] * 15 + [12.5] + [0.5] * 7, start=0))
    np.testing.assert_allclose(played.bar_lines, np.arange(0, 24, 2), atol=1e-6)
    assert (played.meters, played.tempi) == ([(4, 4)], [(0, 500_000)])


def test_a_steady_song_with_rounded_times_has_one_tempo():
    beats = np.round(0.2 + np.arange(1000) * 60 / 127.35, 3)
    played = Played(Rhythm(beats, np.arange(1000) % 4 + 1), lead_in="short-bar")
    assert [mido.tempo2bpm(tempo) for _, tempo in played.tempi] == [
        pytest.approx(127.35, abs=0.001)
    ]


@pytest.mark.parametrize("bpm", [90, 127.35, 174])
@pytest.mark.parametrize("start", [0, 0.002, 0.018, 0.04, 0.11, 0.37, 2.9, 31.07])
def test_a_lead_in_of_whole_notes_has_a_tempo_near_the_musics(bpm, start):
    rhythm = in_four([60 / bpm] * 200, start=start)
    played = Played(rhythm)
    assert not played.has_short_bar
    *lead_in, music = [mido.tempo2bpm(tempo) for _, tempo in played.tempi]
    assert music == pytest.approx(bpm, abs=0.002)
    assert len(lead_in) <= 1 and all(0.66 <= tempo / bpm <= 1.51 for tempo in lead_in)
    loose = Played(rhythm, max_error=0.025)
    assert loose.tempi == [(0, round(6e7 / bpm))]
    np.testing.assert_allclose(loose.bar_lines[-51:], rhythm.downbeats, rtol=0, atol=0.025)


@quick
@given(st.floats(40, 320), st.floats(0, 0.05) | st.floats(0, 90), st.integers(0, 3))
def test_after_a_short_bar_even_beats_have_one_tempo_wherever_they_start(bpm, start, pickup):
    steps = np.arange(200)
    rhythm = Rhythm(start + steps * 60 / bpm, (steps - pickup) % 4 + 1)
    played = Played(rhythm, lead_in="short-bar")
    assert played.tempi == [(0, pytest.approx(6e7 / bpm, abs=1))]
    np.testing.assert_allclose(played.notes, rhythm.beats, rtol=0, atol=0.002)
    np.testing.assert_allclose(played.bar_lines[-50:], rhythm.downbeats, rtol=0, atol=0.002)
    assert all(denominator <= 64 for _, denominator in played.meters)


def test_a_larger_error_gives_fewer_tempi():
    rhythm = in_four(np.linspace(0.6, 0.46, 200))
    tight, loose = Played(rhythm), Played(rhythm, max_error=0.02)
    assert len(loose.tempi) < len(tight.tempi) / 2
    np.testing.assert_allclose(loose.notes, rhythm.beats, rtol=0, atol=0.0201)


def test_without_downbeats_the_bars_are_declared_to_be_invented():
    with pytest.warns(MusicalityWarning, match="4/4 from the first beat"):
        played = Played(Rhythm(np.arange(9) / 2))
    assert played.bar_lines.tolist() == pytest.approx([0, 2, 4])


def test_symusic_reads_the_same_notes(steady):
    content = format_rhythm(steady, "midi", title="東京 & =1")
    notes = symusic.Score.from_midi(content).to("second").tracks[0].notes
    assert [note.time for note in notes] == pytest.approx(steady.beats, abs=0.002)
    assert [note.pitch == 76 for note in notes] == (steady.positions == 1).tolist()
    assert mido.MidiFile(file=io.BytesIO(content), charset="utf-8").tracks[0].name == "東京 & =1"
