"""A model file as the estimate."""

import shutil

import pytest

import musicality
from musicality.audio import write_audio
from musicality.demo import groove
from musicality.evaluation import evaluate
from musicality.evaluation.scores import score_track
from musicality.model_file import DEFAULT_MODEL


@pytest.fixture
def expected(save):
    """Makes a dataset of one song, and scores the shipped model on it directly."""
    samples, rhythm = groove(bars=6)
    write_audio("set/tracks/song.wav", [(samples[None], 22_050)])
    annotation = save("set/annotations/song.beats", rhythm)
    return score_track(musicality.read_beats(annotation), musicality.track("set/tracks/song.wav"))


def test_a_model_is_run_and_tracks_without_usable_audio_are_named(expected, save, steady):
    shutil.copy(DEFAULT_MODEL, "mine.onnx")
    save("set/annotations/unheard.beats", steady())
    save("set/annotations/broken.beats", steady())
    save("set/tracks/broken.mp3", "not audio")
    result = evaluate("set", ["default", "mine.onnx"])
    for name in "default", "mine":
        tracks = result.systems[name]["tracks"]
        assert tracks["song"]["information_gain"] == expected["information_gain"] > 0
        assert result.systems[name]["mean"]["beat_f"] == expected["beat_f"]
    (broken,) = result.errors
    assert "broken.mp3" in broken
    assert result.left_out == {"broken": "unreadable audio", "unheard": "no audio"}
    assert result.to_text().startswith("1 of 3 tracks")


def test_one_reference_file_finds_its_audio(expected):
    shutil.copy("set/tracks/song.wav", "song.WAV")
    shutil.copy("set/annotations/song.beats", "song.beats")
    for reference in "set/annotations/song.beats", "song.beats":
        mean = evaluate(reference, "default").systems["default"]["mean"]
        assert mean["information_gain"] == expected["information_gain"] > 0
