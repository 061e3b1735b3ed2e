"""Timing a whole process, as a user at a terminal sees it. Linux only."""

import os
import pty
import re
import select
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    """Its seconds by the clock, its peak memory, and the longest that it printed nothing."""

    seconds: float
    gib: float
    silence: float


def run_python(*arguments, cwd=None, preexec_fn=None, **variables):
    """Run Python with an empty store, unless ``NODELIGHT_CACHE`` is given."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    with tempfile.TemporaryDirectory() as store:
        env = os.environ | {"NODELIGHT_CACHE": store, "PYTHONDONTWRITEBYTECODE": ""} | variables
        began = last = time.perf_counter()
        streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], cwd=cwd, env=env, preexec_fn=preexec_fn, **streams
        )
        os.close(terminal)
        printed, silence, peak, text = b"", 0.0, 0, b" "
        while text:
            # The system's own count of a child's peak includes the memory of the process that started it.
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            if not select.select([screen], [], [], 0.05)[0]:
                continue
            try:
                text = os.read(screen, 2**16)
            except OSError:  # The process has closed its end.
                text = b""
            printed, silence, last = printed + text, max(silence, time.perf_counter() - last), time.perf_counter()
        status, seconds = process.wait(), time.perf_counter() - began
    os.close(screen)
    assert not status, printed.decode(errors="replace")[-2000:]
    return Usage(seconds, peak / 2**20, silence)
