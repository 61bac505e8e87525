"""Bytes, open files and pipes; progress; threads; and what tracking leaves behind."""

import io
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from synth import RATE, encode

import musicality
from musicality import CancelledError, MissingFileError, MusicalityError, NotAudioError, Tracker
from musicality.cli import main
from musicality.demo import groove
from musicality.errors import collected_warnings
from musicality.model_file import Model


class Pipe(io.RawIOBase):
    """It cannot seek, and gives less than it is asked for."""

    def __init__(self, content):
        self._content = io.BytesIO(content)

    def readable(self):
        return True

    def read(self, size):
        return self._content.read(min(size, 5000))


@pytest.fixture(scope="module")
def song(tmp_path_factory):
    """An MP4 has its index at the end, so it cannot be read without seeking."""
    return encode(tmp_path_factory.mktemp("song") / "a.m4a", groove(115)[0], RATE, "aac")


@pytest.fixture(scope="module", params=[1, 2])
def either(request):
    return Tracker(threads=request.param)


def test_bytes_and_open_files_give_what_the_path_gives(tracker, song):
    expected, content = tracker(song), song.read_bytes()
    assert len(expected.beats) > 20
    within = io.BytesIO(b"something else" + content)
    within.seek(14)
    with song.open("rb") as file:
        for given in (content, bytearray(content), memoryview(content), Pipe(content), within):
            assert tracker(given) == expected
        assert musicality.track(file) == expected
        assert not file.closed
        file.read()
        with pytest.raises(MusicalityError, match=r"a\.m4a: .*already read"):
            tracker(file)


def test_a_file_that_cannot_be_read_as_bytes_says_so(tracker, song):
    with song.open() as text, pytest.raises(MusicalityError, match='mode "rb"'):
        tracker(text)
    with pytest.raises(MusicalityError, match="closed"):
        tracker(text)


def test_a_read_that_fails_is_not_taken_for_the_end(tracker, song, capfd):
    class Failing(io.BytesIO):
        def read(self, size):
            if self.tell() > 40_000:
                raise OSError(5, "Input/output error")
            return super().read(size)

    with pytest.raises(MusicalityError, match="Input/output error"):
        tracker(Failing(song.read_bytes()))
    assert not capfd.readouterr().err


def test_an_endless_stream_of_text_is_refused(tracker):
    class Endless:
        def read(self, size):
            return b"y\n" * (size // 2)

    with pytest.raises(NotAudioError):
        tracker(Endless())


def test_a_stream_longer_than_memory_holds_is_whole(tracker, tmp_path, monkeypatch):
    path = encode(tmp_path / "a.wav", groove(115)[0], RATE, "pcm_s16le")
    monkeypatch.setattr("musicality.audio.source._HELD_BYTES", 100_000)
    assert tracker(Pipe(path.read_bytes())) == tracker(path)


def test_missing_and_not_audio_are_different_errors(tracker, tmp_path):
    (tmp_path / "text.mp3").write_text("not music\n" * 50)
    cases = [(tmp_path / "gone.mp3", MissingFileError), (tmp_path / "text.mp3", NotAudioError)]
    for given, kind in [*cases, (b"not music", NotAudioError), (b"", NotAudioError)]:
        with pytest.raises(MusicalityError) as caught:
            tracker(given)
        assert caught.type is kind


def test_progress_rises_from_0_to_1_in_the_callers_thread(either, song):
    for given in ([song], [groove(115)[0], RATE]):
        calls = []
        either(*given, progress=lambda share, to=calls: to.append((share, threading.get_ident())))
        shares, threads = zip(*calls, strict=True)
        assert (shares[0], shares[-1]) == (0, 1)
        assert list(shares) == sorted(shares)
        assert any(0.2 < share < 0.8 for share in shares)
        assert set(threads) == {threading.get_ident()}


def test_progress_can_cancel(either, song):
    threads, shares = threading.active_count(), []

    def until_a_fifth(share):
        shares.append(share)
        return share < 0.2

    with pytest.raises(CancelledError):
        either(song, progress=until_a_fifth)
    assert shares[-2] < 0.2 <= shares[-1] < 1
    with pytest.raises(ZeroDivisionError):
        either(song, progress=lambda share: share and 1 / 0)
    assert threading.active_count() == threads
    assert len(either(song).beats) > 20


def test_two_threads_give_the_same_result(tracker):
    samples = groove(115, bars=30)[0]
    assert Tracker(threads=2)(samples, RATE) == tracker(samples, RATE)


def test_a_failure_on_the_second_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(Model, "forward", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Tracker(threads=2)(np.zeros(600 * RATE, np.float32), RATE)


def test_threads_can_share_a_tracker(either, tmp_path):
    songs = [
        encode(tmp_path / f"{bpm}.mp3", groove(bpm)[0], RATE, "libmp3lame")
        for bpm in (90, 115, 140)
    ]
    songs[1].write_bytes(songs[1].read_bytes()[:40_000])

    def track(song):
        with collected_warnings() as warnings:
            return either(song), warnings

    alone = [track(song) for song in songs]
    assert [len(warnings) for _, warnings in alone] == [0, 1, 0]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(track, 3 * songs)) == 3 * alone


def test_a_piped_song_is_tracked_and_nothing_is_written(tracker, song, tmp_path):
    places = ("HOME", "TMPDIR", "USERPROFILE", "LOCALAPPDATA")
    hidden = ("ORT_", "XDG_", "CI", "GITHUB_")  # ONNX Runtime keeps quiet on a CI server.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(hidden)}
    done = subprocess.run(
        [sys.executable, "-m", "musicality", "track", "-", "-f", "json"],
        input=song.read_bytes(),
        env=environment | dict.fromkeys(places, str(tmp_path)),
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )
    np.testing.assert_allclose(json.loads(done.stdout)["beats"], tracker(song).beats, atol=1e-3)
    assert not done.stderr
    assert not list(tmp_path.iterdir())


def test_a_piped_song_has_its_length_in_exports(song):
    result = CliRunner().invoke(main, ["track", "-", "-f", "jams"], input=song.read_bytes())
    seconds = json.loads(result.stdout)["file_metadata"]["duration"]
    assert seconds == pytest.approx(len(groove(115)[0]) / RATE, abs=0.1)


@pytest.mark.parametrize(
    ("more", "status", "cause"),
    [([], 1, "not an audio file"), (["-o", "out"], 2, "-o"), (["-f", "click-wav"], 2, "as a file")],
)
def test_what_standard_input_cannot_do_is_said(more, status, cause):
    result = CliRunner().invoke(main, ["track", "-", *more], input=b"not music")
    assert result.exit_code == status
    assert cause in result.stderr
