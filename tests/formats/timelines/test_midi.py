import csv
import io
from itertools import pairwise

import mido
import numpy as np
import pytest
import symusic
from formats.rhythms import AWKWARD, in_four, performances, quick, with_sections
from hypothesis import given
from hypothesis import strategies as st

from musicality import MusicalityWarning, Rhythm, Section
from musicality.formats import format_rhythm


class Played:
    """A tempo map as a sequencer lays it out. It must hold only what Ardour can take."""

    def __init__(self, content):
        file = mido.MidiFile(file=io.BytesIO(content), charset="utf-8")
        places = np.cumsum([message.time for message in file.merged_track]) / file.ticks_per_beat
        seconds = np.cumsum([message.time for message in file])
        events = list(zip(places, seconds, file.merged_track, strict=True))
        self.tempi = [(place, m.tempo) for place, _, m in events if m.type == "set_tempo"]
        self.bpms = [mido.tempo2bpm(tempo) for _, tempo in self.tempi]
        self.notes = np.array([time for _, time, m in events if m.type == "note_on"])
        self.markers = [(time, m.text) for _, time, m in events if m.type == "marker"]
        signatures = [(place, m) for place, _, m in events if m.type == "time_signature"]
        self.meters = [m.numerator for _, m in signatures]
        assert all(m.denominator == 4 for _, m in signatures)
        assert all(place % 1 == 0 and place < places[-1] for place, _ in self.tempi)
        lines = []
        for (start, meter), (stop, following) in pairwise([*signatures, (places[-1], None)]):
            assert not following or (stop - start) % meter.numerator == 0
            lines += np.arange(start, stop, meter.numerator).tolist()
        self.bar_lines = np.interp(lines, places, seconds)


def play(rhythm, **options):
    return Played(format_rhythm(rhythm, "midi", **options))


def as_placed(rhythm):
    """A lead-in of under 60 ms would need more than the 1,000 BPM that programs play."""
    beats = np.append(rhythm.beats[0] * (rhythm.beats[0] >= 0.06), rhythm.beats[1:])
    return beats, beats[rhythm.positions == 1]


@quick
@given(performances(), st.sampled_from([None, 0.002, 0.05]))
def test_after_the_lead_in_bar_lines_and_downbeats_are_the_same(rhythm, max_error):
    played, (beats, downbeats) = play(rhythm, max_error=max_error), as_placed(rhythm)
    error = (max_error or 0.01) + 1e-6
    lines = played.bar_lines[played.bar_lines > downbeats[0] - error]
    np.testing.assert_allclose(lines, downbeats, rtol=0, atol=error)
    np.testing.assert_allclose(played.notes, beats, rtol=0, atol=(max_error or 0.025) + 1e-6)
    assert max(played.bpms) <= 1000


@quick
@given(performances(pauses=True))
def test_downbeats_keep_their_bar_lines_across_a_pause(rhythm):
    distances = np.abs(play(rhythm).bar_lines - as_placed(rhythm)[1][:, None]).min(axis=1)
    assert distances.max() <= 0.01


def test_a_pause_is_filled_with_bars_at_the_tempo_of_the_music():
    played = play(in_four([0.5] * 15 + [12.5] + [0.5] * 7, start=0))
    np.testing.assert_allclose(played.bar_lines, np.arange(0, 24, 2), atol=1e-6)
    assert (played.meters, played.bpms) == ([4], [120])


@pytest.mark.parametrize("bpm", [90, 127.35, 174])
@pytest.mark.parametrize("start", [0.06, 0.08, 0.11, 0.37, 2.9, 31.07])
@pytest.mark.parametrize("pickup", [0, 1, 3])
def test_a_song_made_to_a_click_has_its_tempo_after_a_lead_in_of_whole_bars(bpm, start, pickup):
    steps = np.arange(1500)
    rhythm = Rhythm(np.round(start + steps * 60 / bpm, 3), (steps - pickup) % 4 + 1)
    played = play(rhythm)
    *lead_in, music = played.bpms
    assert music == pytest.approx(bpm, abs=0.001) and len(lead_in) <= 1
    assert start < 0.3 or all(0.66 <= tempo / bpm <= 2 for tempo in lead_in)
    np.testing.assert_allclose(played.bar_lines[-375:], rhythm.downbeats, rtol=0, atol=0.002)
    assert played.meters[-1] == 4 and played.meters[0] <= 4


@pytest.mark.parametrize("start", [0, 0.004, 2.001])
def test_a_song_that_starts_on_a_bar_line_has_one_tempo_and_meter(start):
    played = play(in_four([0.5] * 200, start=start))
    assert (played.meters, played.bpms) == ([4], [120])


def test_a_song_that_is_too_early_for_a_lead_in_catches_up_in_its_first_bar():
    rhythm = in_four([0.5] * 200, start=0.03)
    played = play(rhythm)
    assert played.tempi[1:] == [(4, 500_000)]
    np.testing.assert_allclose(played.bar_lines[1:], rhythm.downbeats[1:], rtol=0, atol=1e-5)


@pytest.mark.parametrize("pickup", [0, 3])
def test_with_no_lead_in_the_first_downbeat_is_tick_0(pickup):
    steps = np.arange(-pickup, 32)
    start = 0.08 + pickup / 2
    rhythm = Rhythm(start + steps / 2, steps % 4 + 1, sections=[Section(start + 4, 16, "B")])
    with pytest.warns(MusicalityWarning, match=f"bar 1 is at {start:.3f} s, so cut the audio"):
        played, markers = (
            play(rhythm, lead_in="none"),
            format_rhythm(rhythm, "reaper", lead_in="none"),
        )
    assert (played.meters, played.bpms, played.markers) == ([4], [120], [(pytest.approx(4), "B")])
    np.testing.assert_allclose(played.notes, np.arange(32) / 2, atol=1e-6)
    assert markers.decode().splitlines()[1:3] == ["M1,Bar 1,0:00.000,,", "M2,Bar 2,0:02.000,,"]


def test_the_lead_in_has_a_tempo_of_its_own_by_default():
    rhythm = in_four([0.5] * 32, start=0.08)
    assert play(rhythm).bpms == play(rhythm, lead_in="tempo").bpms == [750, 120]


def test_a_change_of_tempo_is_on_its_own_bar_line():
    played = play(in_four([0.5] * 64 + [0.499] * 64, start=0))
    assert played.tempi == [(0, 500_000), (64, 499_000)]


def test_a_played_take_changes_tempo_seldom_and_on_bar_lines():
    drifting = in_four(0.5 + 0.01 * np.sin(np.arange(308) / 20), start=2)
    jitter = np.random.default_rng(0).normal(0, 0.004, 309)
    rhythm = drifting.replace(beats=drifting.beats + jitter)
    played = play(rhythm)
    assert len(played.tempi) < 77 / 2 < 150 < len(play(rhythm, max_error=0.002).tempi)
    assert all(place % 4 == 0 for place, _ in played.tempi)


def test_a_larger_error_gives_fewer_tempi():
    rhythm = in_four(np.linspace(0.6, 0.46, 200))
    tight, loose = play(rhythm, max_error=0.002), play(rhythm, max_error=0.02)
    assert len(loose.tempi) < len(tight.tempi) / 2
    np.testing.assert_allclose(loose.notes, rhythm.beats, rtol=0, atol=0.0201)


def test_sections_are_markers():
    rhythm = with_sections(in_four([0.45] * 24, start=0.7), ["A (intro)", "Refrão 2", AWKWARD])
    times, names = zip(*play(rhythm).markers, strict=True)
    assert times == pytest.approx([0.7, 4.3, 7.9], abs=1e-4)
    assert names == ("A (intro)", "Refrão 2", '=1+1 "A" & <b>|x 東京 🎵')


@quick
@given(performances(pauses=True))
def test_reapers_markers_have_the_numbers_on_the_ruler(rhythm):
    rows = list(csv.reader(format_rhythm(rhythm, "reaper").decode().splitlines()))[1:]
    ruler = np.abs(play(rhythm).bar_lines - as_placed(rhythm)[1][:, None]).argmin(axis=1) + 1
    assert [row[1] for row in rows] == [f"Bar {number}" for number in ruler]


def test_without_downbeats_the_bars_are_declared_to_be_invented():
    with pytest.warns(MusicalityWarning, match="4/4 from the first beat"):
        played = play(Rhythm(np.arange(9) / 2))
    assert played.bar_lines.tolist() == pytest.approx([0, 2, 4])


def test_symusic_reads_the_same_notes(steady):
    content = format_rhythm(steady, "midi", title="東京 & =1")
    notes = symusic.Score.from_midi(content).to("second").tracks[0].notes
    assert [note.time for note in notes] == pytest.approx(steady.beats, abs=0.002)
    assert [note.pitch == 76 for note in notes] == (steady.positions == 1).tolist()
    assert mido.MidiFile(file=io.BytesIO(content), charset="utf-8").tracks[0].name == "東京 & =1"
