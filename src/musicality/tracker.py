"""From a recording to its `Rhythm`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from queue import Queue
from threading import Event
from typing import cast

from numpy.typing import ArrayLike

from musicality.audio import AudioFile, Block, decode_file, is_audio_file, split_samples, to_mono
from musicality.errors import CancelledError, InvalidValueError
from musicality.files import StrPath
from musicality.model_file import Model
from musicality.network.activations import Activations
from musicality.postprocess.constraints import Limits
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Hints, Rhythm

Progress = Callable[[float], object]
"""Is told the share of the audio that has been read, from 0 to 1. Returning `False` cancels."""

_BLOCKS_AHEAD = 16  # About a minute and a half: the network takes its input in long chunks.


class Tracker:
    """Loads a model once, to be called often.

    It keeps nothing between calls, so threads may share it.

    Args:
        model: The path of a file from `musicality train`, or `None` for the shipped model.
        min_bpm: The slowest tempo to give. Slower music is counted at double its tempo.
        max_bpm: The fastest. Faster music is counted at half its tempo.
        meters: The bar lengths to choose from.
        threads: With 2, the network runs on a second core while the audio is decoded.

    Example:
        >>> tracker = Tracker(min_bpm=85, max_bpm=175)
        >>> tempi = [tracker(path).tempo for path in ("a.mp3", "b.flac")]
    """

    def __init__(
        self,
        model: StrPath | None = None,
        min_bpm: float = 40,
        max_bpm: float = 320,
        meters: Iterable[int] = (2, 3, 4, 5, 6, 7),
        *,
        threads: int = 1,
    ) -> None:
        if not isinstance(threads, int) or threads < 1:
            raise InvalidValueError(f"threads must be a whole number, 1 or more, not {threads!r}")
        self._threads = threads
        self._limits = Limits(min_bpm, max_bpm, tuple(meters))
        self._model = Model(model)
        self._settings = DecoderSettings.of(self._model)

    def __call__(
        self,
        audio: AudioFile | ArrayLike,
        sample_rate: float | None = None,
        *,
        hints: Hints | None = None,
        progress: Progress | None = None,
    ) -> Rhythm:
        """Track one recording. The arguments and the result are those of `track`."""
        return self.decode(self.activations(audio, sample_rate, progress=progress), hints)

    def activations(
        self,
        audio: AudioFile | ArrayLike,
        sample_rate: float | None = None,
        *,
        progress: Progress | None = None,
    ) -> Activations:
        """The slow half of tracking: decode the audio and run the frame network.

        Returns:
            The network's output, which `decode` takes and which can be saved.
        """
        report = partial(_report, progress)
        if is_audio_file(audio) and not (isinstance(audio, bytearray | memoryview) and sample_rate):
            blocks = decode_file(audio, report)
        elif sample_rate is None:
            raise InvalidValueError("an array of samples needs its sample_rate")
        else:
            blocks = split_samples(cast(ArrayLike, audio), sample_rate, report)
        report(0.0)
        with closing(blocks):
            infer = self._infer if self._threads == 1 else self._infer_on_second_core
            activations = infer(blocks)
        report(1.0)
        return activations

    def decode(self, activations: Activations, hints: Hints | None = None) -> Rhythm:
        """The quick half of tracking: beats, bars, counts and sections from activations.

        Example:
            >>> activations = tracker.activations("song.mp3")
            >>> rhythm = tracker.decode(activations)
            >>> other = tracker.decode(activations, rhythm.doubts[0].hints)
        """
        return decode(activations, self._settings, self._limits, hints, self._model.beat_network)

    def _infer(self, blocks: Iterable[Block]) -> Activations:
        return self._model.infer(to_mono(blocks))

    def _infer_on_second_core(self, blocks: Iterable[Block]) -> Activations:
        """The blocks are made here, so that warnings and progress stay in the caller's thread."""
        waiting: Queue[Block | None] = Queue(_BLOCKS_AHEAD)

        def arriving() -> Iterator[Block]:
            while (block := waiting.get()) is not None:
                yield block

        def infer() -> Activations:
            rest = arriving()
            try:
                return self._infer(rest)
            finally:
                has_ended.set()
                deque(rest, maxlen=0)  # After a failure, the caller must not wait on a full queue.

        has_ended = Event()
        with ThreadPoolExecutor(1) as pool:
            try:
                inferred = pool.submit(infer)
                for block in blocks:
                    if has_ended.is_set():
                        break
                    waiting.put(block)
            finally:
                waiting.put(None)
            return inferred.result()


def track(
    audio: AudioFile | ArrayLike,
    sample_rate: float | None = None,
    *,
    hints: Hints | None = None,
    progress: Progress | None = None,
) -> Rhythm:
    """Find the beats, bars, counts, sections and tempo of one recording.

    Args:
        audio: A path, a file's bytes, or an open binary file, in any format that FFmpeg decodes.
            Or an array of samples: mono, or with its channels along the shorter axis.
        sample_rate: In Hz. Only an array needs it.
        hints: What you know about the piece, such as its tempo or a downbeat.
        progress: Called with the share of the audio that has been read. Return `False` to cancel.

    Returns:
        The result. It is empty for silence, noise and speech.

    Raises:
        MusicalityError: If the file is missing or is not audio, or tracking was cancelled.

    Example:
        >>> rhythm = track("song.mp3")
        >>> print(rhythm.tempo, rhythm.downbeats[:4])
    """
    return _default_tracker()(audio, sample_rate, hints=hints, progress=progress)


@cache
def _default_tracker() -> Tracker:
    return Tracker()


def _report(progress: Progress | None, share: float) -> None:
    if progress is not None and progress(share) is False:
        raise CancelledError("tracking was cancelled")
