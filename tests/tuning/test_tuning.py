import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from synth import RATE, curve, drums, rhythm_of, write_grooves

from musicality import Activations
from musicality.cli import main
from musicality.demo import groove, play
from musicality.model_file import Model
from musicality.postprocess.decoder import decode
from musicality.postprocess.settings import DecoderSettings
from musicality.tuning import (
    _MAX_MOVES,
    _STEP,
    SEARCHED,
    _scaled,
    annotated_tracks,
    compare_frame_and_event_scores,
    prepare,
)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    folder = write_grooves(tmp_path_factory.mktemp("songs"), [100, 110, 120, 130])
    parts = {"validation": ["groove100", "groove120"], "test": ["groove110", "groove130"]}
    (folder / "splits.json").write_text(json.dumps({"version": 1, "parts": parts}))
    return folder


def test_tuning_mends_a_bad_setting_in_a_copy(songs, tmp_path):
    # A threshold that the model's own output passes only here and there.
    tempi = [Model().infer([groove(bpm, 6)[0]]).tempo for bpm in (100, 120)]
    threshold = float(np.quantile(1 - np.concatenate(tempi)[:, -1].astype(float), 0.95))
    bad = DecoderSettings().replace(presence_threshold=threshold)
    Model().save_copy(tmp_path / "bad.onnx", bad.to_dict())
    result = run("tune", songs, "--model", tmp_path / "bad.onnx", "-o", tmp_path / "good.onnx")
    row = next(line for line in result.stdout.splitlines() if line.startswith("beat_f"))
    before, after = map(float, row.split()[1:])
    assert before + 0.05 < after
    assert DecoderSettings.of(Model(tmp_path / "bad.onnx")) == bad
    assert Model(tmp_path / "good.onnx").decoder["presence_threshold"] < threshold


def test_it_refuses_to_report_on_the_tracks_that_it_tuned_on(songs, tmp_path):
    for suffix, folder in ((".wav", "tracks"), (".beats", "annotations")):
        shutil.copy(songs / folder / f"groove100{suffix}", tmp_path / f"renamed{suffix}")
    for arguments in (["--report-on", "validation"], [tmp_path]):
        result = run("tune", songs, *arguments, "-o", tmp_path / "a.onnx")
        assert result.exit_code == 1
        assert "refusing to report" in result.stderr
        assert not (tmp_path / "a.onnx").exists()


def test_calibration_shows_frame_accuracy_flattering_a_model_that_never_fires(songs):
    usual, silent = (
        json.loads(run("calibrate", songs, "--json", "--threshold", threshold).stdout)["curves"]
        for threshold in (0.5, 0.995)
    )
    assert list(usual) == ["beat", "one", "last"]
    assert min(usual["beat"].values()) > 0.8
    assert silent["one"]["frame_accuracy"] > 0.95
    assert silent["one"]["true_positive_rate"] < 0.5


@pytest.fixture(scope="module")
def doubtful_curves():
    """A groove, spoilt in each of the ways that some setting is there to judge."""
    model, (four, three) = Model(), (groove(120, 16)[0], groove(96, 12, 3)[0])
    plain = model.infer([four[RATE // 4 :]])
    late = np.arange(len(plain.beat))[:, None] > 1000
    middle = np.abs(np.arange(len(plain.beat)) - 800) < 40
    longer = np.abs(np.arange(len(plain.beat)) - 800) < 140
    fading = plain.tempo.copy()
    fading[120:] = np.append(np.full(48, 0.01), 0.52)
    waltz = model.infer([np.resize(three, len(four) - RATE // 4)])
    cuts = [four[: 13 * RATE], three, four[RATE // 4 : 9 * RATE + RATE // 4], four[RATE // 4 :]]
    played = model.infer([play(rhythm_of([4] * 16, np.linspace(110, 125, 64)), RATE)])
    frames, bars = np.arange(len(played.beat))[:, None], np.arange(len(plain.beat)) // 100
    # A stretch that is heard half a bar out, and a count that starts again, each ever more clearly.
    shift = (np.roll(played.bar, 50, 0) - played.bar) * (frames > 1000)
    out_by_half = [
        replace(played, bar=played.bar + share * shift, chroma=None)
        for share in (0.55, 0.6, 0.7, 0.8, 0.9)
    ]
    restarts = [
        replace(plain, first_bar=0.5 + lead * (1 - 2 * ((bars + (bars > 10)) % 2)), chroma=None)
        for lead in (0.15, 0.3, 0.45)
    ]
    # A passage whose peaks come a quarter sooner than the players' beats, ever more clearly.
    hurried = played.beat.take(frames[:, 0] * 5 // 4, mode="wrap")
    inside, faint = np.abs(frames[:, 0] - 800) < 100, 0.5 * played.beat
    cross_rhythms = [
        replace(played, beat=np.where(inside, np.maximum(0.3 * faint, share * hurried), faint))
        for share in (0.3, 0.45, 0.6)
    ]
    hats = {"hat": range(0, 16, 2)}
    rock = hats | {"kick": [0, 8], "snare": [4, 12]}
    return model, [
        # A count that seems to start in the second bar, and a break that may be a section.
        replace(plain, first_bar=0.4 + 0.2 * (bars % 2), chroma=None),
        model.infer([drums([rock] * 8 + [hats] * 4 + [rock] * 8, 120)]),
        *cross_rhythms,
        *out_by_half,
        *restarts,
        model.infer(
            [drums([{"kick": [0, 8, 10], "snare": [4, 12], "hat": range(0, 16, 2)}] * 4, 92)]
        ),
        model.infer([four[round(4.25 * RATE) + RATE // 2 :]]),
        model.infer([np.concatenate([four[: round(18.25 * RATE)], four[RATE // 4 :]])]),
        model.infer([np.concatenate(cuts)]),
        model.infer([play(rhythm_of([4] * 8 + [2] + [4] * 6, np.linspace(110, 125, 58)), RATE)]),
        replace(plain, beat=np.where(middle, np.roll(plain.beat, 5), plain.beat)),
        replace(plain, tempo=fading),
        model.infer([groove(66, 6)[0]]),
        replace(plain, beat=np.where(longer, np.roll(plain.beat, 5), plain.beat)),
        model.infer([np.roll(four[RATE // 4 :][: 8 * RATE], RATE // 2)]),
        replace(plain, bar=np.where(late, np.roll(plain.bar, 50, 0), plain.bar), chroma=None),
        replace(plain, bar=np.roll(plain.bar, 25, 0), first_bar=np.roll(plain.first_bar, 100)),
        replace(plain, first_bar=np.arange(len(plain.beat)) // 100 % 2 * 0.98),
        replace(plain, beat=np.maximum(0.6 * plain.beat, 0.8 * np.roll(plain.beat, 12))),
        replace(plain, beat=np.maximum(plain.beat, waltz.beat), tempo=waltz.tempo),
        replace(plain, bar=(plain.bar + waltz.bar) / 2, tempo=np.roll(plain.tempo, 15, 1)),
    ]


@pytest.mark.parametrize("name", SEARCHED)
def test_every_searched_setting_changes_a_result_within_the_range_that_is_searched(
    doubtful_curves, name
):
    model, cases = doubtful_curves
    # None of these activations is close enough to a tie for a smaller change in these three.
    is_stiff = name in ("presence_threshold", "grid_shift_cost", "meter_prior_weight")
    reach = 300 if is_stiff else _STEP**_MAX_MOVES

    def result(curves, factor):
        settings = _scaled(DecoderSettings.of(model), name, factor)
        found = decode(curves, settings, beat_network=model.beat_network)
        return found.replace(confidence=None, doubts=())

    assert any(result(curves, 1 / reach) != result(curves, reach) for curves in cases)


@pytest.mark.parametrize("state", ["model-labelled", "suggested", "edited"])
def test_labels_that_nobody_checked_are_not_tuned_on(tmp_path, state):
    write_grooves(tmp_path, [100])
    write_grooves(tmp_path, [110], meta={"state": state})
    assert [track.id for track in annotated_tracks(tmp_path, None).values()] == ["groove100"]


@pytest.mark.parametrize(("late_frames", "score"), [(6, 1), (8, 0)])
def test_peaks_are_matched_within_70_ms_at_any_frame_rate(tmp_path, late_frames, score):
    write_grooves(tmp_path / "songs", [120])
    case = prepare(Model(), annotated_tracks(tmp_path / "songs", None).items(), tmp_path)[0]
    Activations(100, curve(case.reference.beats + late_frames / 100, 13, 100)).save(case.path)
    assert compare_frame_and_event_scores([case], DecoderSettings(), 0.5)["beat"]["peak_f"] == score
