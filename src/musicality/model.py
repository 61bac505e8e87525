"""A model file: one ONNX graph, with our settings in its metadata."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnxruntime

from musicality import features
from musicality.activations import Activations
from musicality.arrays import Floats
from musicality.errors import MusicalityError
from musicality.files import StrPath, write_atomically
from musicality.heads import HEADS
from musicality.inference import activate
from musicality.postprocess.settings import DecoderSettings

DEFAULT_MODEL = Path(__file__).with_name("models") / "default.onnx"
VERSION = 1
METADATA_KEY = "musicality"
MAX_BYTES = 1 << 30

# The settings are padded to one length, so that they can be changed without an ONNX parser.
_METADATA_BYTES = 4096


class Model:
    """A loaded network, run on one thread: whole files in parallel use cores better."""

    def __init__(self, path: StrPath | None = None) -> None:
        self.path = DEFAULT_MODEL if path in (None, "default") else Path(path or "")
        self._session = _open(self.path)
        try:
            self._metadata: str = self._session.get_modelmeta().custom_metadata_map[METADATA_KEY]
            settings = json.loads(self._metadata)
            if settings["version"] > VERSION:
                raise MusicalityError(f"{self.path}: made by a newer musicality; upgrade to use it")
            self.architecture: dict[str, Any] = settings["architecture"]
            self.decoder = DecoderSettings(**settings["decoder"])
            if settings["features"] != features.SETTINGS or self.architecture["head"] not in HEADS:
                raise MusicalityError(f"{self.path}: made for features or a head that we lack")
        except (KeyError, TypeError, ValueError) as error:
            raise MusicalityError(
                f"{self.path}: an ONNX file, but not a musicality model"
            ) from error

    def __call__(self, log_mel: Iterable[Floats]) -> Activations:
        head, group_size = self.architecture["head"], self.architecture["group_size"]
        return activate(log_mel, self.forward, head, group_size)

    def forward(self, log_mel: Floats) -> tuple[Floats, Floats]:
        frames, tempo = self._session.run(None, {"log_mel": log_mel[None]})
        return frames[0], tempo[0]

    def save_copy(self, path: StrPath, decoder: DecoderSettings) -> None:
        """Write the same network with other decoder settings."""
        changed = metadata(self.architecture, decoder).encode()
        write_atomically(path, self.path.read_bytes().replace(self._metadata.encode(), changed))


def metadata(architecture: dict[str, Any], decoder: DecoderSettings) -> str:
    settings = {
        "version": VERSION,
        "features": features.SETTINGS,
        "architecture": architecture,
        "decoder": asdict(decoder),
    }
    return json.dumps(settings).ljust(_METADATA_BYTES)


def _open(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        if path.stat().st_size > MAX_BYTES:
            raise MusicalityError(f"{path}: larger than the limit of 1 GiB for a model")
        content = path.read_bytes()
    except OSError as error:
        raise MusicalityError(f"{path}: {error.strerror}") from error
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise MusicalityError(f"{path}: not a musicality model") from error
