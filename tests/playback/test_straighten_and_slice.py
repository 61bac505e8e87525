import numpy as np
import pytest
from click.testing import CliRunner
from formats.rhythms import performances, quick
from formats.timelines.test_midi import Played
from hypothesis import assume, given
from hypothesis import strategies as st
from synth import RATE, clicks, hiss, pitch_of, place, rhythm_of, silence, tone

from musicality import Rhythm, Section
from musicality.audio import decode_file, write_audio
from musicality.audio.sound import Sound
from musicality.cli import main
from musicality.demo import play
from musicality.formats import format_rhythm, write_beats
from musicality.playback.straightening import plan_straightening
from musicality.playback.stretch import stretch

RAMP = rhythm_of([4] * 12, np.linspace(100, 130, 48), start=0.7)
# Seconds. `hits` smooths over 2 ms, so it cannot place a hit more closely.
HIT_ERROR = 0.002


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def saved(path, samples, rate=RATE):
    write_audio(path, [(np.atleast_2d(samples), rate)], bits=24)
    return path


def samples_in(path):
    return np.hstack([samples for samples, _ in decode_file(path)])


def hits(samples, rate=RATE):
    """Each time that the level rises past a tenth of the loudest, having been under that."""
    level = np.convolve(samples**2, np.ones(rate // 500), "same") ** 0.5
    loud = np.flatnonzero(level > 0.1 * level.max())
    return loud[np.diff(loud, prepend=-rate) > rate // 200] / rate


def test_a_ramp_is_straightened_onto_its_grid_and_a_stem_follows(tmp_path, tracker):
    take = saved(tmp_path / "take.wav", play(RAMP, RATE))
    eighths = np.interp(np.arange(95) / 2, np.arange(48), RAMP.beats)
    stem = saved(tmp_path / "stem.wav", place(silence(27), eighths, 0.2 * hiss(0.03, 0.006)))
    outputs = tmp_path / "out.wav", tmp_path / "stem out.flac"
    assert (
        run("straighten", take, outputs[0], "--bpm", 120, "--stem", stem, outputs[1]).exit_code == 0
    )
    found = tracker(outputs[0])
    np.testing.assert_allclose(found.beats, 2 + np.arange(48) / 2, atol=0.01)
    assert found.positions[0] == 1
    warped = samples_in(outputs[1])[0]
    np.testing.assert_allclose(hits(warped), 2 + np.arange(95) / 4, atol=0.01)


def test_straightened_stems_add_up_to_the_straightened_take(tmp_path):
    drums = 0.4 * play(RAMP, RATE)
    strums = place(np.zeros_like(drums), RAMP.beats[:-2] + 0.2, 0.1 * tone([196, 247, 294], 0.4, 1))
    near, far = drums + strums / 2, drums / 2 + strums
    write_beats(RAMP, tmp_path / "take.beats")
    take, *stems = (
        (saved(tmp_path / f"{name}.wav", samples), tmp_path / f"{name} out.wav")
        for name, samples in {"take": near + far, "near": near, "far": far}.items()
    )
    short = saved(tmp_path / "room.wav", silence(3)), tmp_path / "room out.wav"
    options = [part for stem in (*stems, short) for part in ("--stem", *stem)]
    assert run("straighten", *take, "--beats", tmp_path / "take.beats", *options).exit_code == 0
    total = sum(samples_in(output) for _, output in stems)
    np.testing.assert_allclose(total, samples_in(take[1]), atol=1e-4)
    assert Sound.read(short[1]).seconds == pytest.approx(total.shape[1] / RATE, abs=1e-3)


@pytest.mark.parametrize("rates", [(44_100, 48_000), (96_000, 44_100)])
def test_one_sound_recorded_at_two_rates_is_still_one_sound(tmp_path, rates):
    rhythm, hertz = rhythm_of([4] * 3, np.linspace(100, 130, 12)), np.array([110, 467, 1900, 7300])

    def recorded(rate):
        time = np.arange(8 * rate) / rate
        since = time - rhythm.beats[np.searchsorted(rhythm.beats, time) - 1]
        swell = 1 + 9 * np.exp(-(((since - 0.02) / 0.005) ** 2))
        return 0.02 * swell * np.sin(2 * np.pi * hertz[:, None] * time).sum(axis=0)

    def spectrum(path, rate):
        """Of six seconds, up to 10 kHz. Its bins are the same frequencies at any rate."""
        assert Sound.read(path).rate == rate
        samples = samples_in(path)[0, rate : 7 * rate]
        return np.fft.rfft(samples * np.hanning(6 * rate))[:60_000] / rate

    write_beats(rhythm, beats := tmp_path / "take.beats")
    take, stem = (
        (saved(tmp_path / f"{rate}.wav", recorded(rate), rate), tmp_path / f"{rate} out.wav")
        for rate in rates
    )
    assert run("straighten", *take, "--beats", beats, "--stem", *stem).exit_code == 0
    one, other = spectrum(take[1], rates[0]), spectrum(stem[1], rates[1])
    # With one inverted, they cancel by 60 dB, which a slip of one sample would spoil.
    assert np.linalg.norm(one - other) < 1e-3 * np.linalg.norm(one)


def test_two_microphones_with_bleed_stay_as_alike_as_they_were(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.05, (2, 27 * RATE))
    a, b = (place(noise[i], RAMP.beats + 0.2 * i, 0.1 * hiss(0.03, 0.006)) for i in (0, 1))
    near, far = saved(tmp_path / "near.wav", a + b / 2), saved(tmp_path / "far.wav", a / 2 + b)
    write_beats(RAMP, beats := tmp_path / "take.beats")
    outputs = tmp_path / "near out.wav", tmp_path / "far out.wav"
    run("straighten", near, outputs[0], "--beats", beats, "--stem", far, outputs[1])
    after = np.corrcoef([samples_in(output)[0] for output in outputs])[0, 1]
    # Stretching takes about 0.6 dB off noise, and less off what the tracks share, since that sets
    # the phases. If only their difference lost it, 0.8 would become 0.824.
    assert after == pytest.approx(np.corrcoef(a + b / 2, a / 2 + b)[0, 1], abs=0.02)


def straighten_clicks(folder, rhythm, *options):
    """The times of the clicks afterwards, and what the command said."""
    write_beats(rhythm, beats := folder / "take.beats")
    take = saved(folder / "take.wav", 0.5 * clicks(rhythm.beats))
    result = run("straighten", take, folder / "out.wav", "--beats", beats, *options)
    assert result.exit_code == 0, result.output
    return hits(samples_in(folder / "out.wav")[0]), result.stderr


@pytest.mark.parametrize(("strength", "kept"), [("100%", 0), ("0,25", 0.75), ("0", 1)])
def test_a_lower_strength_keeps_that_share_of_the_feel_and_none_of_the_drift(
    tmp_path, strength, kept
):
    drifting, feel = (
        rhythm_of([4] * 16, np.linspace(116, 124, 64)),
        np.resize([0, 0.04, 0, -0.04], 64),
    )
    rhythm = drifting.replace(beats=drifting.beats + feel)
    times, _ = straighten_clicks(tmp_path, rhythm, "--bpm", 120, "--strength", strength)
    late = times - 2 - np.arange(64) / 2
    np.testing.assert_allclose(late[8:-8], kept * feel[8:-8], atol=HIT_ERROR)
    # Near an end the tempo is known from one side only, so some feel is taken for drift.
    np.testing.assert_allclose(late, kept * feel, atol=HIT_ERROR + kept * 0.04 / 4)
    assert not list(tmp_path.glob("*.mid"))


@pytest.mark.parametrize("count", [2, 3, 5, 48])
def test_steady_drift_is_not_taken_for_feel_even_at_the_ends(count):
    plan = plan_straightening(Rhythm(RAMP.beats[:count]), 120, strength=0)
    np.testing.assert_allclose(plan.target[1:], 1 + np.arange(count) / 2, rtol=0, atol=0.001)


def test_by_bars_the_downbeats_move_and_each_bar_keeps_its_proportions(tmp_path):
    shares = np.array([0, 0.27, 0.5, 0.78])
    lengths = np.linspace(2.1, 1.9, 8)
    starts = 0.7 + np.cumsum(lengths) - lengths
    beats = np.append(starts[:, None] + lengths[:, None] * shares, 16.7)
    rhythm = Rhythm(beats, np.arange(33) % 4 + 1)
    times, _ = straighten_clicks(tmp_path, rhythm, "--bpm", 120, "--by", "bars")
    expected = 2 + 2 * (np.arange(8)[:, None] + shares)
    np.testing.assert_allclose(times, np.append(expected, 18), atol=0.005)


def test_a_passage_in_three_comes_with_a_meter_map(tmp_path):
    rhythm = rhythm_of([4] * 6 + [3] * 3 + [4] * 6, np.linspace(117, 123, 57))
    rhythm = rhythm.replace(sections=[Section(*rhythm.downbeats[[6, 9]], "waltz")])
    times, said = straighten_clicks(tmp_path, rhythm)
    project = Played((tmp_path / "out.tempo.mid").read_bytes())
    assert (project.meters, project.bpms, "out.tempo.mid" in said) == ([4, 3, 4], [120], True)
    np.testing.assert_allclose(project.bar_lines[1:], times[rhythm.positions == 1], atol=0.005)
    assert project.markers == [(pytest.approx(14), "waltz")]

    straighten_clicks(tmp_path, rhythm_of([4] * 8, 100))
    assert Played((tmp_path / "out.tempo.mid").read_bytes()).bpms == [100]


@quick
@given(performances() | performances(pauses=True), st.sampled_from([0, 0.5, 1]), st.booleans())
def test_any_take_gets_a_rising_time_map_and_a_tempo_map_that_fits(rhythm, strength, by_bars):
    assume(rhythm.tempo > 20)
    plan = plan_straightening(rhythm, round(rhythm.tempo), strength=strength, by_bars=by_bars)
    assert (np.diff(plan.source) > 0).all() and (np.diff(plan.target) > 0).all()
    lines = Played(format_rhythm(plan.grid, "midi", max_error=0.002)).bar_lines
    assert np.abs(lines - plan.grid.downbeats[:, None]).min(axis=1).max() <= 0.002


def test_a_persons_midi_file_beside_the_result_is_left_alone(tmp_path):
    (tmp_path / "out.tempo.mid").write_bytes(b"mine")
    straighten_clicks(tmp_path, RAMP)
    before = (tmp_path / "out.wav").read_bytes()
    write_beats(rhythm_of([4, 4, 3, 4, 4]), beats := tmp_path / "other.beats")
    result = run("straighten", tmp_path / "take.wav", tmp_path / "out.wav", "--beats", beats)
    assert (result.exit_code, (tmp_path / "out.tempo.mid").read_bytes()) == (1, b"mine")
    assert (tmp_path / "out.wav").read_bytes() == before


def test_the_map_of_the_take_as_it_was_played_is_left_alone(tmp_path):
    rhythm = rhythm_of([4, 4, 3, 4, 4], 117)
    write_beats(rhythm, played := tmp_path / "out.mid")
    before = played.read_bytes()
    straighten_clicks(tmp_path, rhythm, "--bpm", 120)
    assert played.read_bytes() == before


def test_a_faster_middle_keeps_a_tempo_of_its_own(tmp_path):
    drift = 1 + 0.01 * np.sin(np.arange(96) / 5)
    rhythm = rhythm_of([4] * 24, np.repeat([100, 140, 100], 32) * drift)
    times, said = straighten_clicks(tmp_path, rhythm, "--bpm", 100)
    project = Played((tmp_path / "out.tempo.mid").read_bytes())
    assert project.bpms == pytest.approx([100, 140, 100], abs=0.01) and "strays" not in said
    assert [place for place, _ in project.tempi] == [0, 36, 68]
    np.testing.assert_allclose(project.notes, times, atol=0.005)

    times, _ = straighten_clicks(tmp_path, rhythm, "--bpm", 100, "--one-tempo")
    np.testing.assert_allclose(times, times[0] + 0.6 * np.arange(96), atol=HIT_ERROR)


def test_a_middle_that_is_reached_by_an_accelerando_gets_a_warning(tmp_path):
    bpms = np.interp(np.arange(160), [48, 80, 88, 120], [100, 140, 140, 100])
    assert "strays far from its tempo" in straighten_clicks(tmp_path, rhythm_of([4] * 40, bpms))[1]


@pytest.mark.parametrize("speed", [0.5, 0.8, 1.3])
def test_hits_are_neither_doubled_nor_moved_and_a_held_note_stays_steady(speed):
    times = 0.3 + 0.31 * np.arange(12)
    left = clicks(times)
    right = 0.3 * tone([110, 440], len(left) / RATE, 1e9)
    sound, span = Sound([(np.array([left, right]), RATE)]), np.array([0, 4.2])
    left, right = np.hstack(list(stretch(sound, span, span / speed)))
    # The held note's phases turn the click's too, which can move its edge by a cycle.
    np.testing.assert_allclose(hits(left), times / speed, atol=HIT_ERROR + 0.001)
    assert pitch_of(right, 300, 600) == pytest.approx(440, abs=0.3)
    levels = right[RATE // 4 :][: 2 * RATE].reshape(20, -1).std(axis=1)
    np.testing.assert_allclose(levels, 0.15, rtol=0.1)


def test_at_normal_speed_the_sound_is_unchanged():
    samples = np.random.default_rng(0).normal(0, 0.1, (2, 3 * RATE)).astype(np.float32)
    span = np.array([0.5, 2.5])
    played = np.hstack(list(stretch(Sound([(samples, RATE)]), span, span)))
    np.testing.assert_allclose(played, samples[:, RATE // 2 : 5 * RATE // 2], atol=1e-4)


def test_loops_join_up_to_the_song_sample_for_sample(tmp_path):
    rhythm = rhythm_of([4] * 5 + [2] + [4] * 4, 123.4)
    noise = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 21 * 48_000)).astype(np.float32)
    song = saved(tmp_path / "song.wav", noise, 48_000)
    write_beats(rhythm, tmp_path / "song.beats")
    run("slice", song, "-o", tmp_path / "loops", "--bars", 2, "--beats", tmp_path / "song.beats")
    files = sorted((tmp_path / "loops").glob("*.wav"))
    assert [file.stem[-7:] for file in files] == ["001-002", "003-004", "007-008", "009-010"]
    first, stop = np.rint(rhythm.beats[[0, 16]] * 48_000).astype(int)
    joined = np.hstack([samples_in(file) for file in files[:2]])
    np.testing.assert_array_equal(joined, samples_in(song)[:, first:stop])


def test_a_tracked_loop_is_cut_whole(tmp_path):
    song = saved(tmp_path / "a.wav", play(rhythm_of([4] * 8, 120, start=0), RATE))
    assert run("slice", song, "-o", tmp_path / "loops").exit_code == 0
    assert [Sound.read(file).seconds for file in (tmp_path / "loops").glob("*.wav")] == [8, 8]


@pytest.mark.parametrize("command", [["slice", "-o", "loops"], ["straighten", "out.wav"]])
def test_a_song_with_no_beat_says_so(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    result = run(command[0], saved(tmp_path / "a.wav", silence(5)), *command[1:])
    assert (result.exit_code, "no beat was found" in result.stderr) == (1, True)


def test_beats_with_no_positions_cannot_be_sliced(tmp_path):
    np.savetxt(beats := tmp_path / "a.beats", RAMP.beats)
    song = saved(tmp_path / "a.wav", silence(27))
    result = run("slice", song, "-o", tmp_path / "loops", "--beats", beats)
    assert (result.exit_code, result.stderr) == (1, f"Error: {beats}: has no bar positions\n")


@pytest.mark.parametrize("pause", [1.1, 4.0, 4.4, 5.1, 5.6])
def test_the_bars_after_a_pause_are_on_bar_lines(pause):
    even = rhythm_of([4] * 8, 120, start=1)
    rhythm = even.replace(beats=even.beats + pause * (np.arange(32) >= 14))
    plan = plan_straightening(rhythm, 120)
    placed = np.interp(rhythm.downbeats, plan.source, plan.target)
    np.testing.assert_allclose(placed / 2, np.round(placed / 2), atol=1e-9)
    np.testing.assert_allclose(placed, rhythm.downbeats + 1, atol=1.25)
