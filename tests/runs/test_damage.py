"""A damaged file is named, and a newer format is refused."""

import json
import zipfile
from pathlib import Path

import pytest
import torch

import nodelight as nl
from nodelight.compat import FORMAT_VERSION
from tests.helpers import fit


@pytest.fixture
def run():
    fit(nl.GAT(), nl.Planted(60), out="run", max_epochs=2)


def zero(path, start, length=64):
    content = bytearray(Path(path).read_bytes())
    assert any(content[start : start + length])
    content[start : start + length] = bytes(length)
    Path(path).write_bytes(content)


def test_a_zeroed_block_in_a_checkpoint(run, refused):
    with zipfile.ZipFile("run/model.ckpt") as archive:
        weights = max(
            (entry for entry in archive.infolist() if "/data/" in entry.filename), key=lambda entry: entry.file_size
        )
    zero("run/model.ckpt", weights.header_offset + 1000)
    for command in ("predict", "fit"):
        assert "model.ckpt is damaged" in refused(f"{command} --ckpt_path run")
    with pytest.raises(nl.InputError, match="damaged"):
        nl.GAT.load_from_checkpoint("run/model.ckpt")


@pytest.mark.parametrize("name", ["graph.npz", "embeddings.npy", "predictions.parquet", "run.json", "metrics.json"])
def test_a_truncated_file(name, run, refused):
    path = Path("run", name)
    path.write_bytes(path.read_bytes()[:100])
    assert "damaged" in refused("similar run 0")


def test_a_truncated_file_of_a_run_with_no_checksums(run, refused):
    info = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(info | {"checksums": {}}))
    Path("run/graph.npz").write_bytes(Path("run/graph.npz").read_bytes()[:300])
    assert "damaged" in refused("similar run 0")


def test_a_zeroed_block_in_the_embedding(run, refused):
    zero("run/embeddings.npy", 1000)
    assert "embeddings.npy is damaged" in refused("similar run 0")


def test_a_checkpoint_that_lacks_a_part(run, refused):
    checkpoint = torch.load("run/model.ckpt", weights_only=True)
    del checkpoint["nodelight"]["schema"]["sizes"]
    torch.save(checkpoint, "run/model.ckpt")
    assert "lacks a part" in refused("predict --ckpt_path run")


def test_a_newer_format_is_refused(run, refused):
    torch.save({"nodelight": {"format": FORMAT_VERSION + 1}}, "run/model.ckpt")
    Path("run/run.json").write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    for line in ("predict --ckpt_path run", "similar run 0"):
        assert "Upgrade nodelight" in refused(line)
