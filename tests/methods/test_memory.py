"""The memory check: the caps that it sees, what its estimates count, and its advice."""

import re
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import torch

import nodelight as nl
from benchmarks.common import make
from nodelight.methods import memory
from nodelight.store import free_memory
from nodelight.tasks.classification import ClassificationTask
from nodelight.tasks.clustering import ClusteringTask
from tests.helpers import METHODS

MIB, CPU = 2**20, torch.device("cpu")
GROUPING = [name for name, kind in METHODS.items() if isinstance(kind.task, ClusteringTask | ClassificationTask)]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these caps")


def built(name, groups=3, **settings):
    method = make(name, groups, **settings)
    method.attach(nl.Planted(1200, groups, num_features=4), training=True)
    return method


@pytest.fixture
def cgroups(monkeypatch):
    """Lays out the kernel's files: this process's groups, and what each folder of groups holds."""
    monkeypatch.setattr(free_memory, "OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(free_memory, "CGROUP_ROOT", Path("groups"))

    def lay_out(own, files):
        Path("own").write_text(own)
        for name, content in files.items():
            Path("groups", name).parent.mkdir(parents=True, exist_ok=True)
            Path("groups", name).write_text(f"{content}\n")

    return lay_out


def version_2(folder, cap, used):
    return {f"{folder}/memory.max": cap, f"{folder}/memory.current": used}


def version_1(folder, cap, used):
    return {f"memory/{folder}/memory.limit_in_bytes": cap, f"memory/{folder}/memory.usage_in_bytes": used}


CAPPED_WITH_600_LEFT = {
    "a container": ("0::/", version_2(".", 1000, 400)),
    "a job above its step": ("0::/job/step", version_2("job", 1000, 400) | version_2("job/step", "max", 100)),
    "the tighter of two": ("0::/job/step", version_2("job", 9000, 900) | version_2("job/step", 700, 100)),
    "cached files": (
        "0::/",
        version_2(".", 1000, 900) | {"memory.stat": "anon 400\nactive_file 200\ninactive_file 300"},
    ),
    "v1": ("5:cpu:/a\n4:memory:/job\n0::/", version_1(".", 2**63 - 4096, 9000) | version_1("job", 1000, 400)),
    "v1, told the host's path": ("4:memory:/docker/1f3", version_1(".", 1000, 400)),
    "v1, cached files": (
        "4:memory:/",
        version_1(".", 1000, 900) | {"memory/memory.stat": "inactive_file 7\ntotal_inactive_file 500"},
    ),
}


@on_linux
@pytest.mark.parametrize("case", CAPPED_WITH_600_LEFT)
def test_it_sees_the_cap_of_a_control_group(case, cgroups):
    cgroups(*CAPPED_WITH_600_LEFT[case])
    assert memory.free_memory(CPU) == (600, "under the memory limit of this container or job")


def test_with_no_cap_the_machine_is_the_limit(cgroups):
    cgroups("0::/", version_2(".", "max", 400))
    assert memory.free_memory(CPU).size > 100 * MIB


@on_linux
def test_a_fit_over_a_container_cap_is_refused_at_once(cgroups, refused):
    cgroups("0::/", version_2(".", 300 * MIB, 100 * MIB))
    message = refused("fit --model WVRN --data Planted --data.num_nodes 20000 --data.num_blocks 500 --out run")
    assert "0.2 GiB are free under the memory limit of this container" in message


@contextmanager
def ulimit(resource, cap):
    process = psutil.Process()
    soft, hard = process.rlimit(resource)
    process.rlimit(resource, (cap, hard))
    try:
        yield
    finally:
        process.rlimit(resource, (soft, hard))


@on_linux
@pytest.mark.parametrize(("flag", "resource", "usage"), [("-v", "RLIMIT_AS", "vms"), ("-d", "RLIMIT_DATA", "data")])
def test_it_sees_a_ulimit(flag, resource, usage):
    with ulimit(getattr(psutil, resource), getattr(psutil.Process().memory_info(), usage) + 200 * MIB):
        free = memory.free_memory(CPU)
    assert free.where == f"under ulimit {flag}" and free.size == pytest.approx(200 * MIB, abs=20 * MIB)


@pytest.mark.parametrize("name", METHODS)
def test_advice_names_only_what_the_method_has(name):
    method = built(name)
    advice = memory.advice(method)
    assert set(re.findall(r"--model\.(\w+)", advice)) <= set(method.settings)
    assert method.has_gradients or "batch_size" not in advice


def test_advice_follows_the_settings():
    assert memory.advice(nl.WVRN()) == "Give it more memory, or a smaller graph."
    assert "--model.form approximate" in memory.advice(built("BRWCD", form="exact"))
    assert "--model.form" not in memory.advice(built("BRWCD"))
    assert "--data.batch_size 4096" in memory.advice(built("GAT"))


# GreedyEntropy and AutoCluster merge clusters along edges, and hold nothing for each node and cluster.
@pytest.mark.parametrize("name", sorted(set(GROUPING) - {"GreedyEntropy", "AutoCluster"}))
def test_the_estimate_counts_classes_and_clusters(name):
    few, many = (built(name, groups).step_bytes(1200, 12_000) for groups in (3, 300))
    assert many - few > 4 * 1200 * 297  # one table of nodes by groups, at the least


def test_the_estimate_counts_a_copy_of_the_features_for_each_head():
    def with_features(width):
        method = nl.GAT(heads=8, head_dropout=True)
        method.attach(nl.Planted(500, num_features=width), training=True)
        return method.step_bytes(500, 5000)

    assert with_features(1004) - with_features(4) > 8 * 4 * 500 * 1000
