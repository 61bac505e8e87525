"""The core alone: NumPy, and a function that runs the networks."""

import json
import subprocess
import sys

import onnxruntime

from musicality import Hints
from musicality.core import CoreTracker
from musicality.demo import groove
from musicality.model_file import DEFAULT_MODEL

IMPORTS_OF_THE_CORE = """
import sys
before = set(sys.modules)
import musicality.core
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""


def test_the_core_imports_only_numpy():
    command = [sys.executable, "-c", IMPORTS_OF_THE_CORE]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert sorted(imported) == ["musicality", "numpy"]


def test_the_core_gives_the_trackers_result_with_any_runtime(tracker):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(DEFAULT_MODEL, options)
    metadata = json.loads(session.get_modelmeta().custom_metadata_map["musicality"])
    core, (samples, truth) = CoreTracker(session.run, metadata), groove(112, bars=8)
    activations = core.activations([samples])
    found = core.decode(activations)
    assert found.positions.tolist() == truth.positions.tolist()
    assert found == tracker.decode(activations)
    assert round(core.decode(activations, Hints(bpm=56)).tempo) == 56
