"""The practice page in Chromium, beside Python on the same four-minute MP3. Linux only.

(cd web && npm ci && npm run site) && python benchmarks/browser.py [--song FILE]

Each visit is by a new browser, and CPU time counts all of its processes. The page drives itself,
because a debugger such as Playwright keeps a copy of each download in the page's own memory.
"""

import argparse
import gzip
import mimetypes
import os
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import psutil
from speed import cpu_seconds, run, write_song

import musicality

SITE = Path(__file__).parents[1] / "web" / "site"
FLAGS = [
    *"--headless --disable-gpu --no-first-run --disable-background-networking".split(),
    *"--disable-component-update --autoplay-policy=no-user-gesture-required".split(),
    "--window-size=375,700",
    "--force-prefers-reduced-motion",  # With no GPU, the waiting bar would be painted on the CPU.
    *["--no-sandbox"] * (os.geteuid() == 0),
]
# The browser's own start is not the page's, so it is given time to end.
LOBBY = b"""<script>setTimeout(() => fetch("/mark/").then(() => (location = "/")), 4000)</script>"""
VISIT = b"""<script type="module">
const find = (selector) => document.querySelector(selector);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const until = async (selector) => find(selector) ?? sleep(20).then(() => until(selector));
const click = async (...all) => { for (const selector of all) (await until(selector)).click(); };
let [last, longestWait] = [performance.now(), 0];
setInterval(() => {  // A timer is late by as long as the page could not have answered a tap.
    longestWait = Math.max(longestWait, performance.now() - last - 50);
    last = performance.now();
}, 50);
async function track(name) {
    const dropped = new DataTransfer();
    dropped.items.add(new File([await (await fetch("/song")).blob()], "song.mp3"));
    await fetch("/mark/");
    dispatchEvent(new DragEvent("drop", { dataTransfer: dropped }));
    await until("#song:not([hidden])");
    await fetch(`/mark/${name}`);
}
const remove = () => click("[aria-label='All songs']", "#home:not([hidden]) #songs button",
    "#ask[open] #ask-yes", "#songs:empty");

await until("#readiness[data-state=ready]");
await fetch("/mark/Start");
await track("First_song");
await click("#fix-tab", "#half", "#fix-panel[aria-busy=false]", "#slower", "#slower", "#play");
await sleep(3000);
await click("#save-track", "#job:not([open])");
await remove();
await until("#readiness[data-state=ready]");
await track("Next_song");
await remove();
await sleep(500);
await fetch(`/end/${longestWait}`);
</script>"""


class Host(ThreadingHTTPServer):
    """Sends the site compressed, as GitHub Pages does, and measures when the page says so."""

    timeout = 0.2

    def __init__(self, song: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        files = {f"/{path.relative_to(SITE)}": path.read_bytes() for path in SITE.rglob("*.*")}
        files["/"] = files["/index.html"] = files["/index.html"] + VISIT
        files |= {"/lobby": LOBBY, "/song": song.read_bytes()}
        self.files = {name: gzip.compress(content, 6) for name, content in files.items()}

    def visit(self, profile: Path) -> dict[str, float]:
        self.figures, self.marked = defaultdict(float), (0.0, 0.0)
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        lobby = f"http://127.0.0.1:{self.server_port}/lobby"
        command = [chromium, *FLAGS, f"--user-data-dir={profile}", lobby]
        home = os.environ | {"HOME": str(profile)}  # The saved track goes there.
        self.browser = psutil.Popen(command, env=home, stderr=subprocess.DEVNULL)
        try:
            while "Longest wait for the page, s" not in self.figures:
                self.handle_request()
        finally:
            self.browser.terminate()
            self.browser.wait()
        return self.figures

    def mark(self, name: str) -> None:
        """Note the times since the mark before, and the peak memory of the page's process."""
        processes = [self.browser, *self.browser.children(recursive=True)]
        now = sum(sum(each.cpu_times()[:4]) for each in processes), time.perf_counter()
        if name:
            self.figures[f"{name}, CPU s"] = now[0] - self.marked[0]
            self.figures[f"{name}, clock s"] = now[1] - self.marked[1]
        self.marked = now
        for each in processes:
            if "--type=renderer" in " ".join(each.cmdline()):
                status = Path(f"/proc/{each.pid}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
                shared = each.memory_info().shared / 1e6  # Most is Chromium's own program.
                for key, size in ("Peak memory, MB", peak), ("Peak less shared, MB", peak - shared):
                    self.figures[key] = max(self.figures[key], size)


class Handler(BaseHTTPRequestHandler):
    server: Host

    def do_GET(self) -> None:
        host, (_, kind, *rest) = self.server, self.path.split("/")
        content = host.files.get(self.path, gzip.compress(b""))
        if kind == "mark":
            host.mark(rest[0].replace("_", " "))
        elif kind == "end":
            host.figures["Longest wait for the page, s"] = float(rest[0]) / 1000
        elif kind != "song":
            host.figures["Download, MB"] += len(content) / 1e6
        self.send_response(200)
        self.send_header("Content-Type", mimetypes.guess_type(self.path)[0] or "text/html")
        self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--song", type=Path, help="a recording to use in place of a generated one")
    parser.add_argument("--visits", type=int, default=5, help="how many follow the first")
    options, tracker = parser.parse_args(), musicality.Tracker()
    visits, warm, whole = [], [], []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        song = write_song(Path(folder, "song.mp3"), options.song)
        host = Host(song)
        for _ in range(1 + options.visits):
            visits.append(host.visit(Path(folder, "profile")))
            warm.append(cpu_seconds(lambda: tracker(song)))
            whole.append(run("-m", "musicality", "track", song)[0])
    python = median(whole[1:]), median(warm[1:])
    print(f"Python's CPU s: {python[0]:.2f} for the whole command, and {python[1]:.2f} warm")
    print(f"Load {os.getloadavg()[0]:.1f}{'first visit':>33}   later  / command  / warm")
    for name, first in sorted(visits[0].items()):
        is_time = name.endswith(("CPU s", "clock s"))
        later = (median if is_time else max)(visit[name] for visit in visits[1:])
        ratios = f"{later / python[0]:11.1f}{later / python[1]:8.1f}" * is_time
        print(f"{name:30}{first:11.2f}{later:8.2f}{ratios}")


if __name__ == "__main__":
    main()
