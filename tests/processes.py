"""Starting real processes from a test."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from tests.helpers import ROOT


def start(*args, **env):
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    env = os.environ | {"PYTHONPATH": path, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"} | env
    return subprocess.Popen(
        args,
        env=env,
        text=True,
        start_new_session=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def script(name, line, **env):
    return start(Path(sys.executable).with_name(name), *line.split(), **env)


def finish(process, status=0):
    try:
        printed = process.communicate(timeout=400)[0]
    finally:
        process.kill()
    assert process.returncode == status, printed
    return printed


def wait_for(path, process):
    while not path.exists() and process.poll() is None:
        time.sleep(0.02)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(path, nodes, ranks):
    """Run a script on that many nodes of this machine, with that many ranks on each."""
    launch = f"-m torch.distributed.run --nnodes {nodes} --nproc-per-node {ranks}"
    launch += f" --master-addr 127.0.0.1 --master-port {free_port()}"
    agents = [start(sys.executable, *launch.split(), f"--node-rank={node}", path) for node in range(nodes)]
    try:
        for agent in agents:
            finish(agent)
    finally:
        for agent in agents:
            agent.terminate()
