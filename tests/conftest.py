import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import musicality

pytest.register_assert_rewrite("synth")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# The receipts of release 0.2.0 in the user's own state folder must not vouch for a test's files.
os.environ["MUSICALITY_STATE"] = os.devnull
# Each core has a test process of its own, so more threads would only wait for each other.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

# Files and folders whose tests are all slow. Mark a single test with `pytest.mark.slow`.
SLOW = [
    Path(__file__).parent / name
    for name in (
        "batch/test_cluster.py",
        "batch/test_interruptions.py",
        "corpus",
        "datasets/test_mirdata_loaders.py",
        "editor/test_command.py",
        "editor/test_firefox.py",
        "live/test_command.py",
        "live/test_rig.py",
        "live/test_tracker.py",
        "metrics/test_frame_metrics.py",
        "playback/test_levels_and_depth.py",
        "tracking/test_whole_songs.py",
        "training",
        "tuning",
        "web",
    )
]


def is_slow(path):
    return any(map(path.is_relative_to, SLOW))


def pytest_ignore_collect(collection_path, config):
    """The quick tests do not even import the slow files, which may need PyTorch or Dask."""
    return (config.option.markexpr == "not slow" and is_slow(collection_path)) or None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        in_browser = {"browser", "firefox"} & set(item.fixturenames)
        if in_browser:
            item.add_marker("browser")
        if in_browser or is_slow(item.path):
            item.add_marker("slow")


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    """The whole suite runs on all cores. Tests chosen by path run here, which starts sooner."""
    return 0 if config.args_source == config.ArgsSource.ARGS else None


@pytest.fixture(scope="session")
def tracker():
    return musicality.Tracker()


# Not for the whole session: Playwright keeps an event loop running in the main thread.
@pytest.fixture(scope="module")
def browser():
    from editor.support import PATIENCE_SECONDS
    from playwright.sync_api import expect, sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*flags, "--disable-gpu"])


@pytest.fixture
def firefox(tmp_path):
    """Driven through Marionette, since Playwright cannot drive a stock build."""
    from marionette_driver.marionette import Marionette

    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        pytest.skip("needs Firefox on PATH")
    log = str(tmp_path / "firefox.log")
    driver = Marionette(bin=path, port=0, headless=True, gecko_log=log, workspace=str(tmp_path))
    try:
        driver.start_session()
        driver.set_window_rect(width=1200, height=1000)
        yield driver
    finally:
        driver.cleanup()


@pytest.fixture
def own_pulse(tmp_path, monkeypatch):
    """Keeps the test away from the user's sound server."""
    if not shutil.which("pulseaudio"):
        pytest.skip("needs PulseAudio and its ALSA plugin")
    for name in "HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/socket")
