"""From a trainable network to a model file, and back."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnx.utils import Extractor
from torch import Tensor, nn

from musicality.errors import MusicalityError
from musicality.files import StrPath
from musicality.model_file import DEFAULT_MODEL, Model, write_model
from musicality.network.beat_features import FEATURE_COUNT
from musicality.network.features import BANDS
from musicality.network.graph import BEAT_INPUT, BEAT_OUTPUT, FRAME_INPUT, FRAME_OUTPUTS
from musicality.network.heads import POOLING
from musicality.postprocess.settings import DecoderSettings
from musicality.training.beat_level_network import BeatLevelNetwork
from musicality.training.frame_network import AnyNetwork, Architecture, Network, OwnNetwork

_BEAT_PREFIX = "beat_level."  # Before each name inside the beat-level network.


def export(
    network: AnyNetwork,
    decoder: DecoderSettings,
    path: StrPath,
    beat_graph: onnx.ModelProto | None = None,
) -> None:
    """Write a model file. The beat-level network is the shipped model's unless one is given."""
    example = torch.zeros(1, 32 * POOLING, BANDS)
    frames = onnx_graph(network, example, FRAME_INPUT, FRAME_OUTPUTS, POOLING)
    graph = side_by_side(frames, beat_graph or beat_graph_of(Model()))
    own = {"network": network.name} if isinstance(network, OwnNetwork) else {}
    write_model(path, graph, asdict(network.architecture) | own, decoder.to_dict())


def export_beat_graph(network: BeatLevelNetwork) -> onnx.ModelProto:
    return onnx_graph(network, torch.zeros(1, 256, FEATURE_COUNT), BEAT_INPUT, [BEAT_OUTPUT])


def side_by_side(frames: onnx.ModelProto, beats: onnx.ModelProto) -> bytes:
    """One ONNX file with the graphs of both networks, which share nothing."""
    beats = _renamed(beats, lambda name: _BEAT_PREFIX + name)
    both = deepcopy(frames)
    for part in ("node", "initializer", "input", "output", "value_info"):
        getattr(both.graph, part).extend(getattr(beats.graph, part))
    return both.SerializeToString()


def beat_graph_of(model: Model) -> onnx.ModelProto:
    """The beat-level network that a model tracks with, as a graph of its own."""
    if model.separate_beat_graph:
        return onnx.load_from_string(model.separate_beat_graph)
    whole = _load(model.path if model.version > 1 else DEFAULT_MODEL)
    beats = Extractor(whole).extract_model([BEAT_INPUT], [BEAT_OUTPUT])
    return _renamed(beats, lambda name: name.removeprefix(_BEAT_PREFIX))


def _renamed(beats: onnx.ModelProto, rename: Callable[[str], str]) -> onnx.ModelProto:
    """A copy of the beat-level network with its inner names changed."""
    graph = (beats := deepcopy(beats)).graph
    fixed = {"": "", graph.input[0].name: BEAT_INPUT, graph.output[0].name: BEAT_OUTPUT}

    def new(name: str) -> str:
        return fixed[name] if name in fixed else rename(name)

    values = [*graph.input, *graph.output, *graph.value_info]
    for part in (*graph.node, *graph.initializer, *values):
        part.name = new(part.name)
    for node in graph.node:
        node.input[:], node.output[:] = list(map(new, node.input)), list(map(new, node.output))
    for value in values:  # A runtime takes two lengths of one name to be equal.
        for axis in value.type.tensor_type.shape.dim:
            if axis.dim_param:
                axis.dim_param = new(axis.dim_param)
    return beats


def _load(path: Path) -> onnx.ModelProto:
    return onnx.load(path, format="protobuf", load_external_data=False)


def check_exportable(network: OwnNetwork) -> None:
    """Find out before hours of training, and not after, that the result cannot be written."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            export(network, DecoderSettings(), Path(folder, "trial.onnx"))
            Model(Path(folder, "trial.onnx")).forward(np.zeros((5 * POOLING, BANDS), np.float32))
    except Exception as error:  # The exporter and ONNX Runtime share no narrower base.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise MusicalityError(
            f"{network.name}: cannot be exported to ONNX for any length ({cause}); train it with "
            "musicality.training.Clips, and decode with Activations.from_logits"
        ) from error


def onnx_graph(
    network: nn.Module, example: Tensor, name: str, outputs: list[str], multiple: int = 1
) -> onnx.ModelProto:
    """For inputs like `example`, whose second axis may be any multiple of `multiple`.

    Nothing is folded, so each weight keeps its name; ONNX Runtime folds when it loads.
    """
    steps = torch.export.Dim("steps", min=1)
    with _without_pytorchs_notices():
        program = torch.onnx.export(
            network.cpu().eval(),
            (example,),
            input_names=[name],
            output_names=outputs,
            dynamic_shapes=({1: multiple * steps if multiple > 1 else steps},),
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _drop_zero_biases(model.graph)
    # The exporter's notes quote source files, with the paths of the machine that trained.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]
    return model


def _drop_zero_biases(graph: onnx.GraphProto) -> None:
    """The exporter computes zeros for a convolution that has no bias, and from its input.

    ONNX Runtime then cannot fuse the convolution with what follows, and is a fifth slower.
    """
    computed = {node.output[0] for node in graph.node if node.op_type == "Expand"}
    for node in graph.node:
        if node.op_type == "Conv" and computed.intersection(node.input[2:]):
            del node.input[2]
    needed = {output.name for output in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[index].output):
            needed.update(graph.node[index].input)
        else:
            del graph.node[index]


@contextmanager
def _without_pytorchs_notices() -> Iterator[None]:
    """That torchvision is absent, and that PyTorch uses a deprecated class of its own."""
    logger = logging.getLogger("torch.onnx._internal.exporter._registration")

    def is_news(record: logging.LogRecord) -> bool:
        return "torchvision is not installed" not in record.getMessage()

    logger.addFilter(is_news)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".*isinstance\(treespec, LeafSpec\)", FutureWarning)
            yield
    finally:
        logger.removeFilter(is_news)


def weights_of(graph: onnx.GraphProto) -> dict[str, Tensor]:
    weights = {w.name: torch.tensor(numpy_helper.to_array(w)) for w in graph.initializer}
    for node in graph.node:  # The exporter stores equal tensors once.
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    return weights


def rebuild(model: Model) -> Network:
    """The trainable network of a model file. Code that a file names is never imported."""
    if "network" in model.architecture:
        raise MusicalityError(f"{model.path}: has a network of its own, so it cannot be fine-tuned")
    weights = weights_of(_load(model.path).graph)
    try:
        network = Network(Architecture(**model.architecture))
        network.load_state_dict({k: v for k, v in weights.items() if _BEAT_PREFIX not in k})
    except (TypeError, RuntimeError) as error:
        raise MusicalityError(f"{model.path}: its weights do not fit its settings") from error
    return network.eval()


def rebuild_beat_level(model: Model) -> BeatLevelNetwork:
    network = BeatLevelNetwork()
    try:
        network.load_state_dict(weights_of(beat_graph_of(model).graph))
    except RuntimeError as error:
        raise MusicalityError(f"{model.path}: its beat-level network is not ours") from error
    return network.eval()
