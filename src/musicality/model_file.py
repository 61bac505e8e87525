"""A model file: both networks side by side in one ONNX graph, with our settings in its metadata.

docs/reference/model-file.md describes it. In version 1, the graph held only the frame network.
"""

import base64
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from musicality.arrays import Floats
from musicality.errors import MusicalityError
from musicality.files import StrPath, write_atomically
from musicality.network import features
from musicality.network.beat_network import BeatNetwork
from musicality.network.graph import FRAME_INPUT, Graph
from musicality.network.heads import HEADS

# ONNX Runtime reads this once, on import. Left on, it keeps a device id and events for upload.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

DEFAULT_MODEL = Path(__file__).parent / "models" / "default.onnx"
VERSION = 2
METADATA_KEY = "musicality"
MAX_BYTES = 1 << 30

_VERSION_1_BEAT_KEY = "musicality.beat_network"
_METADATA_PROPS = 14  # Its field number in ModelProto, in onnx.proto.
_DAMAGED = "its weights are damaged; copy or train it again"


class Model(Graph):
    """Both networks, run on one thread: whole files in parallel use cores better."""

    def __init__(self, path: StrPath | None = None) -> None:
        self.path = DEFAULT_MODEL if path in (None, "default") else Path(path or "")
        content = _read(self.path)
        self._session = _start(self.path, content)
        self._metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        try:
            self._settings = settings = json.loads(self._metadata[METADATA_KEY])
            self.version: int = settings["version"]
            if self.version > VERSION:
                raise MusicalityError(f"{self.path}: made by a newer musicality; upgrade to use it")
            architecture = settings["architecture"]
            self.decoder: dict[str, float] = dict(settings["decoder"])
            """The decoder's settings, which `DecoderSettings.of` reads."""
            if settings["features"] != features.SETTINGS or architecture["head"] not in HEADS:
                raise MusicalityError(f"{self.path}: made for features or a head that we lack")
            self.separate_beat_graph = base64.b64decode(self._metadata.get(_VERSION_1_BEAT_KEY, ""))
            """The ONNX file of the beat-level network, which only version 1 stores apart."""
        except (KeyError, TypeError, ValueError) as error:
            raise MusicalityError(
                f"{self.path}: an ONNX file, but not a musicality model"
            ) from error
        if "checksum" in settings and settings["checksum"] != _checksum(content, self._metadata):
            raise MusicalityError(f"{self.path}: {_DAMAGED}")
        super().__init__(self._run_session, architecture)
        if self.version == 1:
            self.beat_network = self._separate_beat_network()

    def save_copy(self, path: StrPath, decoder: Mapping[str, float]) -> None:
        """Write the same networks with other decoder settings."""
        old = _metadata_entry(METADATA_KEY, self._metadata[METADATA_KEY])
        new = _metadata_entry(METADATA_KEY, json.dumps(self._settings | {"decoder": decoder}))
        if old not in (content := _read(self.path)):
            raise MusicalityError(f"{self.path}: has changed since it was loaded")
        write_atomically(path, content.replace(old, new))

    def _run_session(self, outputs: list[str], inputs: dict[str, Floats]) -> list[Floats]:
        taken = inputs if self.version > 1 else {FRAME_INPUT: inputs[FRAME_INPUT]}
        results = self._session.run(outputs, taken)
        if not all(np.isfinite(result).all() for result in results):
            raise MusicalityError(f"{self.path}: {_DAMAGED}")
        return results

    def _separate_beat_network(self) -> BeatNetwork:
        """The beat-level network of a version 1 file, or the shipped model's if it has none."""
        if not self.separate_beat_graph:
            return Model().beat_network
        session = _start(self.path, self.separate_beat_graph)
        return BeatNetwork(lambda rows: session.run(None, {"features": rows[None]})[0][0])


def write_model(
    path: StrPath, graph: bytes, architecture: Mapping[str, Any], decoder: Mapping[str, float]
) -> None:
    """Write `graph`, an ONNX file with both networks and no metadata, with our settings."""
    settings = {
        "version": VERSION,
        "features": features.SETTINGS,
        "architecture": architecture,
        "decoder": decoder,
        "checksum": _checksum(graph, {}),
    }
    write_atomically(path, graph + _metadata_entry(METADATA_KEY, json.dumps(settings)))


def _checksum(content: bytes, metadata: Mapping[str, str]) -> str:
    """Of the networks alone, so that settings and notes may change."""
    for key, value in metadata.items():
        content = content.replace(_metadata_entry(key, value), b"")
    return hashlib.sha256(content + metadata.get(_VERSION_1_BEAT_KEY, "").encode()).hexdigest()


def _metadata_entry(key: str, value: str) -> bytes:
    """Its bytes in an ONNX file. Nothing encloses them, so they can be added or replaced as such.

    That spares `tune` the large `onnx` package.
    """
    return _field(_METADATA_PROPS, _field(1, key.encode()) + _field(2, value.encode()))


def _field(number: int, payload: bytes) -> bytes:
    """As protobuf encodes it: a tag, the length in groups of seven bits, and the payload."""
    head, length = [number << 3 | 2], len(payload)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + payload if payload else b""


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise MusicalityError(f"{path}: larger than the limit of 1 GiB for a model")
        return path.read_bytes()
    except OSError as error:
        raise MusicalityError(f"{path}: {error.strerror}") from error


def _start(path: Path, content: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        if "IR version" in str(error) or "opset" in str(error).lower():
            cause = f"too new for ONNX Runtime {onnxruntime.__version__}; upgrade onnxruntime"
        else:
            cause = "not a musicality model, or cut short or damaged"
        raise MusicalityError(f"{path}: {cause}") from error
