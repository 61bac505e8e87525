"""From a trainable network to a model file, and back."""

import io
import warnings
from dataclasses import asdict

import onnx
import torch
from onnx import numpy_helper

from musicality.errors import MusicalityError
from musicality.files import StrPath
from musicality.network.features import BANDS
from musicality.network.heads import POOLING
from musicality.network.model import Model, write_model
from musicality.postprocess.settings import DecoderSettings
from musicality.training.network import Architecture, Network


def export(network: Network, decoder: DecoderSettings, path: StrPath) -> None:
    """Nothing is folded, so each weight keeps its name; ONNX Runtime folds when it loads."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracing exporter is deprecated, but keeps names.
        torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(1, 32 * POOLING, BANDS),),
            buffer,  # type: ignore[arg-type]
            input_names=["log_mel"],
            output_names=["frame_logits", "tempo_logits"],
            dynamic_axes={
                "log_mel": {1: "frames"},
                "frame_logits": {1: "frames"},
                "tempo_logits": {1: "steps"},
            },
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,
        )
    write_model(path, buffer.getvalue(), asdict(network.architecture), asdict(decoder))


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
