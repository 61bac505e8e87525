"""The rules that the editor's page has its own copy of. tests/editor/test_edits.py checks that."""

import json
from pathlib import Path

import numpy as np
import pytest

from musicality.rhythm.bars import bar_lengths, prevailing_meter
from musicality.rhythm.counts import count_length
from musicality.rhythm.pauses import RESTART_BEATS, pauses
from musicality.rhythm.tempo import fit_tempo

VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("vector", VECTORS["pauses"], ids=lambda vector: vector["case"])
def test_pauses(vector):
    assert np.flatnonzero(pauses(np.array(vector["beats"], float))).tolist() == vector["after"]


def test_the_gap_that_restarts_the_bars():
    assert VECTORS["restart_beats"] == RESTART_BEATS


@pytest.mark.parametrize("vector", VECTORS["bars"], ids=lambda vector: vector["case"])
def test_bars(vector):
    positions = np.array(vector["positions"], int)
    assert bar_lengths(positions).tolist() == vector["lengths"]
    assert prevailing_meter(positions) == vector["meter"]


@pytest.mark.parametrize("vector", VECTORS["counts"], ids=lambda vector: vector["meter"])
def test_counts(vector):
    assert count_length(vector["meter"]) == vector["length"]


@pytest.mark.parametrize("vector", VECTORS["tempo"], ids=lambda vector: vector["case"])
def test_tempo(vector):
    assert fit_tempo(np.array(vector["beats"], float)) == pytest.approx(vector["bpm"])
