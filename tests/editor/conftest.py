import threading
from contextlib import ExitStack, contextmanager

import pytest
from editor.driving import SONG, ready
from editor.support import PATIENCE_SECONDS, TRUTH, WrongPhaseModel, write_song
from starlette.testclient import TestClient

from musicality.datasets import save_annotation
from musicality.editor.app import create_app
from musicality.editor.server import Access, Server


@pytest.fixture
def folder(tmp_path):
    write_song(tmp_path / "songs" / "song.wav")
    return tmp_path / "songs"


@pytest.fixture
def model():
    return WrongPhaseModel()


@pytest.fixture
def start(folder, model):
    """Starts the editor on `folder`, as often as it is called, and gives a client of it."""
    with ExitStack() as stack:
        yield lambda access=None, address="http://127.0.0.1:8448": stack.enter_context(
            TestClient(create_app(folder, model, access or Access()), address)
        )


@pytest.fixture
def client(start):
    return start()


@contextmanager
def serving(folder, model):
    server = Server(create_app(folder, model, Access()), Access(), port=0)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.address
    finally:
        server.stop()
        thread.join()


@pytest.fixture
def address(folder, model):
    with serving(folder, model) as address:
        yield address


@pytest.fixture
def open_tab(browser):
    """Opens an address in a new tab. Any uncaught error in a tab fails the test."""
    contexts, errors = {}, []

    def open_tab(address, phone=False):
        if phone not in contexts:
            size = {"width": 375, "height": 700} if phone else {"width": 1100, "height": 900}
            contexts[phone] = browser.new_context(viewport=size, has_touch=phone, is_mobile=phone)
            contexts[phone].set_default_timeout(PATIENCE_SECONDS * 1000)
        tab = contexts[phone].new_page()
        tab.on("pageerror", lambda error: errors.append(error.stack))
        tab.goto(address)
        return tab

    yield open_tab
    for context in contexts.values():
        context.close()
    assert not errors


@pytest.fixture
def song(open_tab, address, folder):
    """A tab on the song, which has its true beats."""
    save_annotation(folder, "song", TRUTH)
    return ready(open_tab(address + SONG))


@pytest.fixture(scope="module")
def scripts(browser, tmp_path_factory):
    """A tab in which the page's modules can be imported."""
    with serving(tmp_path_factory.mktemp("empty"), WrongPhaseModel()) as address:
        tab = browser.new_page()
        tab.goto(address)
        yield tab
        tab.close()
