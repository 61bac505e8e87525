import pytest

from musicality.training.networks import Networks


@pytest.fixture
def weights(monkeypatch):
    """The networks that runs deliver, in place of their files, which take seconds to export."""
    delivered = []
    monkeypatch.setattr(Networks, "write", lambda self, to: (delivered.append(self), to.touch()))
    return delivered
