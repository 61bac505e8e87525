import signal

import pytest
from hypothesis import settings

import musicality

pytest.register_assert_rewrite("synth")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def tracker():
    return musicality.Tracker()
