"""Audio and curves with known answers, made by other code than the training corpus."""

import av
import mido
import numpy as np

from musicality import Rhythm
from musicality.audio import write_audio
from musicality.datasets import save_annotation
from musicality.demo import groove

RATE = 22_050


def rhythm_of(bar_lengths, bpm=120, start=0.5):
    """`bpm` is one tempo, or one for each beat."""
    positions = np.concatenate([np.arange(1, length + 1) for length in bar_lengths])
    intervals = 60 / np.broadcast_to(bpm, positions.shape)
    return Rhythm(start + np.cumsum(intervals) - intervals, positions)


def place(track, times, sound):
    for time in times:
        room = track[round(time * RATE) :][: len(sound)]
        room += sound[: len(room)]
    return track


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def tone(hertz, seconds, decay):
    time = np.arange(round(seconds * RATE)) / RATE
    sines = np.sin(2 * np.pi * np.atleast_1d(hertz)[:, None] * time).mean(axis=0)
    return sines * np.exp(-time / decay) * np.minimum(time[::-1] / 0.005, 1)


def hiss(seconds, decay):
    noise = np.diff(np.random.default_rng(1).standard_normal(round(seconds * RATE) + 1))
    return noise * np.exp(-np.arange(len(noise)) / RATE / decay)


def clicks(times):
    return place(silence(times[-1] + 0.6), times, tone(1000, 0.03, 0.008))


def drums(bars, bpm, chords=False, sixteenths=16):
    """Each bar names the sixteenths that each sound plays. The bass has a new note in each bar."""
    sixteenth = 15 / bpm
    samples, time = silence(sixteenths * len(bars) * sixteenth), np.arange(RATE // 4) / RATE
    sweep = 48 * time + 2.2 * (1 - np.exp(-time / 0.025))
    sounds = {
        "kick": 0.8 * np.sin(2 * np.pi * sweep) * np.exp(-time / 0.08),
        "snare": 0.18 * hiss(0.15, 0.04) + 0.3 * tone(190, 0.15, 0.04),
        "hat": 0.06 * hiss(0.05, 0.012),
        "open hat": 0.07 * hiss(0.2, 0.06),
    }
    for number, bar in enumerate(bars):
        root, start = (55, 43.65, 65.41, 49)[number % 4], sixteenths * number * sixteenth
        held = 0.9 * sixteenth * np.diff([*bar.get("bass", ()), sixteenths]).min(initial=sixteenths)
        sounds["bass"] = 0.7 * tone(root * np.arange(1, 4), held, 2)
        for name, steps in bar.items():
            place(samples, start + sixteenth * np.array(steps), sounds[name])
        if chords:
            place(
                samples, [start], 0.25 * tone(root * np.array([4, 6, 8]), sixteenths * sixteenth, 3)
            )
    return samples


def encode(path, samples, rate, codec, layout="mono", with_video=False):
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", 5, width=32, height=32) if with_video else None
        audio = container.add_stream(codec, rate, layout=layout) if codec else None
        if video:
            black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
            container.mux([*video.encode(black), *video.encode(None)])
        if audio:
            # FFmpeg's own Vorbis encoder needs this.
            audio.codec_context.options = {"strict": "experimental"}
            planes = np.ascontiguousarray(np.atleast_2d(samples), np.float32)
            frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*audio.encode(frame), *audio.encode(None)])
    return path


def pitch_of(samples, low, high):
    """The strongest frequency between `low` and `high`, in Hz."""
    spectrum = np.abs(np.fft.rfft(samples * np.hanning(len(samples)), 1 << 21))
    hertz = np.fft.rfftfreq(1 << 21, 1 / RATE)
    return hertz[np.argmax(spectrum * (hertz > low) * (hertz < high))]


def curve(times, seconds, fps=50, height=1.0):
    frames = np.arange(round(seconds * fps))[:, None]
    bumps = np.exp(-0.5 * ((frames - np.asarray(times) * fps) / 1.5) ** 2)
    return height * bumps.max(axis=1, initial=0)


def write_grooves(folder, bpms, relabel=lambda rhythm: rhythm, meta=None):
    for bpm in bpms:
        samples, rhythm = groove(bpm, bars=6)
        write_audio(folder / "tracks" / f"groove{bpm}.wav", [(samples[None], RATE)])
        save_annotation(folder, f"groove{bpm}", relabel(rhythm), meta)
    return folder


def assert_same(found, truth, tolerance=0.03, positions=True):
    np.testing.assert_allclose(found.beats, truth.beats, atol=tolerance, rtol=0)
    if positions:
        assert found.positions.tolist() == truth.positions.tolist()


def write_midi(path, bpm=120, signature=(4, 4), scale=1):
    """32 bars of backbeat and chords, in notes `scale` times as long as usual."""
    notes = [(beat, 0.2, 9, 38 if beat % 2 else 36) for beat in range(128)]
    roots = np.resize([57, 53, 60, 55], 32).tolist()
    notes += [
        (4 * bar, 3.9, 0, root + step) for bar, root in enumerate(roots) for step in (0, 4, 7)
    ]
    events = sorted(
        (round(480 * scale * time), velocity, channel, pitch)
        for start, length, channel, pitch in notes
        for time, velocity in ((start, 100), (start + length, 0))
    )
    track = mido.MidiTrack()
    track.append(mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(bpm)))
    track.append(
        mido.MetaMessage("time_signature", numerator=signature[0], denominator=signature[1])
    )
    now = 0
    for tick, velocity, channel, pitch in events:
        track.append(
            mido.Message("note_on", note=pitch, velocity=velocity, channel=channel, time=tick - now)
        )
        now = tick
    path.parent.mkdir(parents=True, exist_ok=True)
    mido.MidiFile(tracks=[track]).save(path)
    return path
