import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock
from web.support import hosting, run

ROOT = Path(__file__).parents[2]


def has_node():
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    version = subprocess.check_output(["node", "--version"], text=True)
    return tuple(map(int, version[1:].split(".")[:2])) >= (20, 19)


@pytest.fixture(scope="session")
def web(tmp_path_factory):
    """web/ of a fresh copy of the project, with its tarball and site. Processes share one."""
    if not has_node():
        pytest.skip("needs Node.js 20.19 or later, with npm")
    base = tmp_path_factory.getbasetemp()
    clone = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "clone"
    with FileLock(clone.with_suffix(".lock")):
        if not (clone / "built").exists():
            built = shutil.ignore_patterns("node_modules", "build", "dist", "site", "*.tgz")
            for name in ("src", "web"):
                shutil.copytree(ROOT / name, clone / name, ignore=built, dirs_exist_ok=True)
            shutil.copy(ROOT / "LICENSE", clone)
            run("npm ci && npm pack", clone / "web", shell=True)
            run("npx vite build", clone / "web", shell=True)
            (clone / "built").touch()
    return clone / "web"


@pytest.fixture
def host(web):
    """A static host. As on GitHub Pages, the page is in a folder: `host.page`."""
    with hosting(web) as host:
        host.page = f"{host.address}site/"
        yield host
