import pytest
from hypothesis import settings

import musicality

pytest.register_assert_rewrite("synth")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tracker():
    return musicality.Tracker()
