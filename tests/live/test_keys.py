import itertools
import queue
import time
from contextlib import nullcontext

import pytest

from musicality.live import session

SPECIAL_KEYS = {
    "F2": "\x1bOQ",
    "Shift-F2": "\x1b[1;2Q",
    "F5": "\x1b[15~",
    "F9": "\x1b[20~",
    "Page Down": "\x1b[6~",
    "F2 on Linux's console": "\x1b[[B",
    "Alt-Q": "\x1bq",
    "Page Down on Windows": "\xe0Q",
    "End on Windows' number pad": "\0O",
}


def keys_from(monkeypatch, characters):
    """The keys that are pressed before a last full stop."""
    typed, pressed = itertools.chain(characters, ".", [""]), queue.SimpleQueue()
    monkeypatch.setattr(session, "_keyboard", lambda: nullcontext(typed.__next__))
    with session.listening_for_keys(lambda key, _: pressed.put(key)):
        return "".join(iter(lambda: pressed.get(timeout=5), "."))


@pytest.mark.parametrize("name", SPECIAL_KEYS)
def test_a_special_key_is_ignored_and_its_neighbours_are_not(monkeypatch, name):
    assert keys_from(monkeypatch, f" {SPECIAL_KEYS[name] * 2}1q") == " 1q"


def test_escape_does_not_swallow_a_later_tap(monkeypatch):
    def typing():
        yield "\x1b"
        time.sleep(0.2)
        yield " "

    assert keys_from(monkeypatch, typing()) == " "
