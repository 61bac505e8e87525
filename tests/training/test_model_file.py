import base64
import hashlib
import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx.utils import Extractor
from synth import RATE, encode

from musicality import Hints, MusicalityError, Tracker
from musicality.demo import groove
from musicality.model_file import DEFAULT_MODEL, Model, write_model
from musicality.network.features import SETTINGS, log_mel
from musicality.postprocess.settings import DecoderSettings
from musicality.training.examples import cached_features
from musicality.training.export import beat_graph_of, export, rebuild, weights_of
from musicality.training.frame_network import Architecture, Network


@pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning:musicality")
def test_export_and_rebuild_give_the_same_network(tmp_path):
    torch.manual_seed(0)
    network = Network(Architecture("positions", 8, width=16, blocks=2, attention_blocks=1))
    network(torch.randn(2, 64, 96))  # Moves the running statistics off their defaults.
    export(network, DecoderSettings().replace(beat_threshold=0.8), tmp_path / "a.onnx")
    model = Model(tmp_path / "a.onnx")
    assert model.decoder["beat_threshold"] == 0.8
    # ONNX Runtime fuses a convolution with its normalisation only if its weights are stored.
    nodes = onnx.load(model.path).graph.node
    computed = {node.output[0] for node in nodes if node.op_type != "Identity"}
    assert not any(computed & set(node.input[1:]) for node in nodes if node.op_type == "Conv")
    rebuilt = rebuild(model)
    assert rebuilt.architecture == network.architecture
    torch.testing.assert_close(dict(rebuilt.named_parameters()), dict(network.named_parameters()))
    for frames in (8, 1200):
        features = torch.randn(1, frames, 96) - 8
        for ours, theirs in zip(model.forward(features[0].numpy()), network(features), strict=True):
            np.testing.assert_allclose(ours, theirs[0].detach(), atol=1e-4)


def test_the_shipped_model_is_small_and_rebuilds():
    assert DEFAULT_MODEL.stat().st_size < 12_000_000
    features = log_mel([groove()[0]])[:800]
    rebuilt, _ = rebuild(Model())(torch.from_numpy(features)[None])
    np.testing.assert_allclose(Model().forward(features)[0], rebuilt[0].detach(), atol=2e-3)


def test_training_sees_the_features_that_tracking_does(tracker, tmp_path):
    path = encode(tmp_path / "a.flac", groove(sample_rate=44_100)[0], 44_100, "flac")
    for_training = np.load(cached_features(path, tmp_path))
    np.testing.assert_allclose(
        Model()([for_training]).beat, tracker.activations(path).beat, atol=0.01
    )


def test_a_beat_only_model_gives_no_positions_until_told_of_a_one(tmp_path):
    source = rebuild(Model())
    weights = {k: v[:1] if k.startswith("frames.") else v for k, v in source.state_dict().items()}
    network = Network(Architecture(**{**Model().architecture, "head": "beat"}))
    network.load_state_dict(weights)
    export(network, DecoderSettings(), tmp_path / "a.onnx")
    samples, truth = groove()
    found = Tracker(tmp_path / "a.onnx")(samples, RATE)
    assert (len(found.beats), found.positions.any(), found.counts.any()) == (32, False, False)
    hinted = Tracker(tmp_path / "a.onnx")(samples, RATE, hints=Hints(downbeats=[truth.beats[4]]))
    assert hinted.positions.tolist() == truth.positions.tolist()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (None, "not a musicality model"),
        ({"version": 3}, "newer musicality"),
        ({"features": {}}, "features"),
        ({"decoder": {"tightness": "high"}}, "not a musicality model"),
    ],
)
def test_other_onnx_files_are_refused(tmp_path, change, cause):
    model = onnx.load(DEFAULT_MODEL)
    settings = json.loads({p.key: p.value for p in model.metadata_props}["musicality"])
    del model.metadata_props[:], settings["checksum"]
    if change:
        onnx.helper.set_model_props(model, {"musicality": json.dumps(settings | change)})
    onnx.save(model, tmp_path / "a.onnx")
    with pytest.raises(MusicalityError, match=f"a.onnx: .*{cause}"):
        Tracker(tmp_path / "a.onnx")


@pytest.mark.parametrize("content", [b"", b"just text"])
def test_a_file_that_is_no_model_is_refused(tmp_path, content):
    (tmp_path / "a.onnx").write_bytes(content)
    with pytest.raises(MusicalityError, match=r"a\.onnx: not a musicality model"):
        Tracker(tmp_path / "a.onnx")


@pytest.mark.parametrize("place", [0.3, 0.9], ids=["frames", "beats"])
def test_damaged_weights_are_named(tmp_path, place):
    content = bytearray(DEFAULT_MODEL.read_bytes())
    index = int(place * len(content))
    content[index] = ord("A") if content[index] != ord("A") else ord("B")
    (tmp_path / "a.onnx").write_bytes(content)
    with pytest.raises(MusicalityError, match=r"a\.onnx: its weights are damaged"):
        Tracker(tmp_path / "a.onnx")


def test_a_model_too_new_for_the_runtime_says_so(tmp_path):
    model, graph = Model(), onnx.load(DEFAULT_MODEL)
    graph.ir_version = 99
    del graph.metadata_props[:]
    write_model(tmp_path / "a.onnx", graph.SerializeToString(), model.architecture, model.decoder)
    with pytest.raises(MusicalityError, match="too new for ONNX Runtime"):
        Tracker(tmp_path / "a.onnx")


def test_the_shipped_file_is_standard_onnx_with_one_small_note():
    onnx.checker.check_model(model := onnx.load(DEFAULT_MODEL), full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    assert [(p.key, len(p.value) < 3000) for p in model.metadata_props] == [("musicality", True)]


def test_the_manuals_examples_run_each_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(DEFAULT_MODEL.read_bytes())
    page = Path(__file__).parents[2] / "docs/reference/model-file.md"
    names = {"log_mel": log_mel([groove()[0]])[:400]}
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S):
        exec(code, names)
    np.testing.assert_allclose(names["beat"], Model()([names["log_mel"]]).beat, atol=1e-4)
    assert [value.name for value in onnx.load("frames.onnx").graph.input] == ["log_mel"]


def write_version_1(path, with_beat_network):
    """The shipped frame network as release 6cce688 stored it, and another beat-level network."""
    model, second = Model(), b""
    frames = Extractor(onnx.load(DEFAULT_MODEL)).extract_model(
        ["log_mel"], ["frame_logits", "tempo_logits"]
    )
    if with_beat_network:
        beats = beat_graph_of(model)
        bias = next(w for w in beats.graph.initializer if w.name == "frames.1.bias")
        bias.raw_data = (onnx.numpy_helper.to_array(bias) + 1).tobytes()
        for node in beats.graph.node:
            node.input[:] = [name.replace("beat_features", "features") for name in node.input]
        beats.graph.input[0].name = "features"
        second = base64.b64encode(beats.SerializeToString())
    settings = {
        "version": 1,
        "features": SETTINGS,
        "architecture": model.architecture,
        "decoder": {"tightness": 60.0},
        "checksum": hashlib.sha256(frames.SerializeToString() + second).hexdigest(),
    }
    # An empty value was left out.
    frames.metadata_props.add(key="musicality.beat_network", value=second or None)
    frames.metadata_props.add(key="musicality", value=json.dumps(settings))
    onnx.save(frames, path)
    return Model(path)


@pytest.mark.parametrize("has_own", [True, False])
def test_a_version_1_model_tracks_and_keeps_its_networks_in_a_copy(tmp_path, has_own):
    write_version_1(tmp_path / "old.onnx", has_own).save_copy(tmp_path / "a.onnx", {"part_cost": 2})
    copy, shipped, rows = Model(tmp_path / "a.onnx"), Model(), np.ones((5, 197), np.float32)
    assert copy.decoder == {"part_cost": 2}
    assert len(Tracker(copy.path)(groove()[0], RATE).beats) == 32
    np.testing.assert_allclose(
        copy.beat_network.forward(rows), shipped.beat_network.forward(rows) + has_own, atol=1e-4
    )
    old, new = (weights_of(beat_graph_of(m).graph)["frames.1.bias"] for m in (copy, shipped))
    torch.testing.assert_close(old, new + has_own)
    torch.testing.assert_close(rebuild(copy).state_dict(), rebuild(shipped).state_dict())
