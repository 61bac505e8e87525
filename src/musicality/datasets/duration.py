"""How long an audio file plays."""

from pathlib import Path

import av

from musicality.audio import decode_file, open_container


def declared_seconds(path: Path) -> float:
    """From the header, which is quick but only an estimate for some MP3 files."""
    with open_container(path) as container:
        if container.streams.audio and container.duration:
            return container.duration / av.time_base
    return decoded_seconds(path)


def decoded_seconds(path: Path) -> float:
    return sum(samples.shape[1] / rate for samples, rate in decode_file(path))
