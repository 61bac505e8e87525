"""A model as PyTorch networks: where training starts, how networks are averaged, how they track."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from musicality.arrays import Floats
from musicality.errors import MusicalityError
from musicality.model_file import Model
from musicality.network.activations import Activations
from musicality.network.beat_network import BeatNetwork
from musicality.network.inference import activate
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Rhythm
from musicality.training.beat_level_network import BeatLevelNetwork
from musicality.training.config import SCRATCH, Config, Models
from musicality.training.examples import Example
from musicality.training.export import (
    check_exportable,
    export,
    export_beat_graph,
    rebuild,
    rebuild_beat_level,
)
from musicality.training.frame_network import AnyNetwork, Architecture, Network, OwnNetwork

_Module = TypeVar("_Module", bound=nn.Module)


@dataclass(frozen=True)
class Networks:
    """All that a model file holds."""

    frames: AnyNetwork
    beats: BeatLevelNetwork
    decoder: DecoderSettings

    def track(self, example: Example) -> Rhythm:
        """As `Tracker` would, with the model file of these networks."""

        @torch.no_grad()
        def forward(features: Floats) -> Floats:
            return self.beats(torch.from_numpy(features)[None])[0].numpy()

        activations = replace(activations_of(self.frames, example), chroma=example.chroma())
        return decode(activations, self.decoder, beat_network=BeatNetwork(forward))

    def write(self, path: Path) -> None:
        # Exporting takes seconds, which a run that kept the shipped beat-level network is spared.
        shipped = rebuild_beat_level(Model()).parameters()
        is_shipped = all(map(torch.equal, self.beats.parameters(), shipped))
        beat_graph = None if is_shipped else export_beat_graph(self.beats)
        export(self.frames, self.decoder, path, beat_graph)


def activations_of(network: AnyNetwork, example: Example) -> Activations:
    """In the same chunks as tracking."""
    device, shape = next(network.parameters()).device, network.architecture

    @torch.no_grad()
    def forward(log_mel: Floats) -> tuple[Floats, Floats]:
        with torch.autocast(device.type, enabled=False):
            frames, tempo = network(torch.from_numpy(log_mel)[None].to(device))
        return frames[0].cpu().numpy(), tempo[0].cpu().numpy()

    return activate([example.features()], forward, shape.head, shape.group_size)


def average(networks: Sequence[_Module]) -> _Module:
    """The mean of their weights. That works for networks that were trained from one start."""
    mean, states = deepcopy(networks[0]), [network.state_dict() for network in networks]
    shapes = [{name: weight.shape for name, weight in state.items()} for state in states]
    if any(each != shapes[0] for each in shapes):
        raise MusicalityError("only models of one size and head can be averaged")
    # As changes from the first, so that equal weights stay exactly as they are.
    for state in states[1:]:
        for name, weight in mean.state_dict().items():
            if weight.is_floating_point():
                weight += (state[name] - states[0][name]) / len(states)
    return mean


def starting_networks(config: Config) -> Networks:
    if config.is_from_scratch:
        frames, threshold = _fresh(config), 0.8 if config.head == "beat" else 0.5
        decoder = DecoderSettings().replace(beat_threshold=threshold)
    else:
        models = _models(config.start_from)
        frames = _with_head(average([rebuild(model) for model in models]), config)
        decoder = DecoderSettings.of(models[0])
    names = config.beat_start_from or ("default" if config.is_from_scratch else config.start_from)
    if names == SCRATCH:
        beats = BeatLevelNetwork()
    else:
        beats = average([rebuild_beat_level(model) for model in _models(names)])
    return Networks(frames.eval(), beats.eval(), decoder)


def teachers_of(config: Config) -> list[Networks]:
    """The models that are named. With none, fine-tuning has those that it starts from."""
    names = config.teacher or (config.start_from if config.is_fine_tuning else [])
    return [
        Networks(rebuild(model), rebuild_beat_level(model), DecoderSettings.of(model))
        for model in _models(names)
    ]


def _models(names: Models) -> list[Model]:
    return [Model(name) for name in ([names] if isinstance(names, str) else names)]


def _fresh(config: Config) -> AnyNetwork:
    shape = Architecture(
        config.head, config.group_size, config.width, config.blocks, config.attention_blocks
    )
    if not config.network:
        return Network(shape)
    network = OwnNetwork(config.network, shape)
    check_exportable(network)
    return network


def _with_head(source: Network, config: Config) -> Network:
    """An untrained head would be of no use, so with no steps the network keeps its own."""
    if not config.steps:
        return source
    network = Network(replace(source.architecture, head=config.head, group_size=config.group_size))
    weights = source.state_dict()
    if network.frames.out_channels != source.frames.out_channels:
        for name, fresh in network.frames.state_dict(prefix="frames.").items():
            weights[name] = torch.cat([weights[name][:1], fresh[1:]])  # The beat is channel 0.
    network.load_state_dict(weights)
    return network
