"""From a trainable network to a model file, and back."""

from dataclasses import asdict

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from musicality.errors import MusicalityError
from musicality.files import StrPath
from musicality.network.features import BANDS
from musicality.network.heads import POOLING
from musicality.network.model import Model, write_model
from musicality.postprocess.settings import DecoderSettings
from musicality.training.network import Architecture, Network


def export(
    network: Network, decoder: DecoderSettings, path: StrPath, beat_graph: bytes = b""
) -> None:
    example = torch.zeros(1, 32 * POOLING, BANDS)
    graph = onnx_graph(network, example, "log_mel", ["frame_logits", "tempo_logits"], POOLING)
    write_model(path, graph, asdict(network.architecture), asdict(decoder), beat_graph)


def onnx_graph(
    network: nn.Module, example: Tensor, name: str, outputs: list[str], multiple: int = 1
) -> bytes:
    """For inputs like `example`, whose second axis may be any multiple of `multiple`.

    Nothing is folded, so each weight keeps its name; ONNX Runtime folds when it loads.
    """
    steps = torch.export.Dim("steps", min=1)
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
    # The exporter's notes quote source files, with the paths of the machine that trained.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]
    return model.SerializeToString()


def rebuild(model: Model) -> Network:
    """The trainable network of a model file."""
    graph = onnx.load(model.path, format="protobuf", load_external_data=False).graph
    weights = {w.name: torch.tensor(numpy_helper.to_array(w)) for w in graph.initializer}
    for node in graph.node:  # The exporter stores equal tensors once.
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    try:
        network = Network(Architecture(**model.architecture))
        network.load_state_dict(weights)
    except (TypeError, RuntimeError) as error:
        raise MusicalityError(f"{model.path}: its weights do not fit its settings") from error
    return network.eval()
