"""Small audio and video files of each kind."""

import av
import numpy as np

from musicality.audio import open_container

CODECS = {
    ".mp3": "libmp3lame",
    ".flac": "flac",
    ".wav": "pcm_s16le",
    ".aiff": "pcm_s16be",
    ".m4a": "aac",
    ".ogg": "libopus",
    ".mov": "pcm_s16le",
}


def encode(path, rate=44100, layout="stereo", options=None, fps=None, tags=None):
    """Half a second of noise, under a picture if there is a frame rate."""
    path.parent.mkdir(exist_ok=True)
    channels = 1 + (layout == "stereo")
    noise = np.random.default_rng(0).integers(-999, 999, (1, channels * rate // 2), np.int16)
    with av.open(path, "w", options=options or {}) as container:
        container.metadata.update(tags or {})
        sound = container.add_stream(CODECS[path.suffix], rate, layout=layout)
        if fps:
            video = container.add_stream("mpeg4", fps, width=64, height=48)
            for _ in range(12):
                container.mux(video.encode(av.VideoFrame(64, 48, "yuv420p")))
            container.mux(video.encode(None))
        frame = av.AudioFrame.from_ndarray(noise, "s16", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*sound.encode(frame), *sound.encode(None)])
    return path


def packets(path):
    with open_container(path) as container:
        return [(packet.pts, bytes(packet)) for packet in container.demux(audio=0)]


def mp3(path, kind, **settings):
    """Its first frame is "bare", a "xing" header alone, or one with an encoder's tag.

    That is "ffmpeg", "lame", or "broken" for LAME's with a wrong checksum.
    """
    encode(path, options={"write_xing": str(int(kind != "bare"))}, **settings)
    if kind not in ("bare", "ffmpeg"):
        content = bytearray(path.read_bytes())
        start, name = content.index(b"\xff"), content.index(b"Info") + 120
        content[name : name + 9] = bytes(9) if kind == "xing" else b"LAME3.100"
        content[name + 21] = 576 >> 4  # LAME's delay, which FFmpeg 9 misstates at low rates.
        content[name + 22] &= 0x0F
        checksum = arc_checksum(content[start : name + 34]) ^ (kind == "broken")
        content[name + 34 : name + 36] = checksum.to_bytes(2)
        path.write_bytes(content)
    return path


def arc_checksum(content):
    """CRC-16/ARC, by long division."""
    bits = int("".join(f"{byte:08b}"[::-1] for byte in content), 2) << 16
    while bits >> 16:
        bits ^= 0x18005 << bits.bit_length() - 17
    return int(f"{bits:016b}"[::-1], 2)
