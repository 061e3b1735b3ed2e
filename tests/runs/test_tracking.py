"""W&B, against a stand-in server on the loopback address."""

import gzip
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
import wandb
from click.testing import CliRunner
from wandb.cli.cli import cli as wandb_cli

import nodelight as nl
from tests.helpers import fit, metrics, wandb_history, wandb_records

DAEGC = "fit --model DAEGC --model.num_clusters 2 --model.pretrain_epochs 2 --trainer.max_epochs 4"
pytestmark = pytest.mark.slow
KEY = "0" * 40
PROJECT = {"id": "1", "name": "tests", "entity": {"id": "1", "name": "team"}}
ANSWER = {
    "viewer": {"id": "1", "entity": "team", "username": "user", "flags": "{}", "teams": {"edges": []}},
    "createRunFiles": {"runID": "run", "uploadHeaders": [], "files": []},
    "upsertBucket": {"bucket": {"id": "1", "name": "run", "displayName": "run", "config": "{}", "project": PROJECT}},
}


@pytest.fixture
def requests(monkeypatch, tmp_path):
    """The bodies of the requests that the server gets. W&B starts with no login and no settings."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            bodies.append(gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body)
            answer = json.dumps({"data": ANSWER}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_PUT = do_POST

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    wandb.teardown()
    for name in ("WANDB_MODE", "WANDB_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
    yield bodies
    wandb.teardown()
    server.shutdown()


def wandb_command(*args):
    """Run it, then forget it, as a process of its own would."""
    done = CliRunner().invoke(wandb_cli, args)
    assert done.exit_code == 0, done.output
    wandb.teardown()


def test_nothing_is_sent_after_wandb_offline(requests, cli, cliques, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    wandb_command("offline")
    assert "offline" in cli(f"{DAEGC} {cliques} --wandb tests --out run")
    wandb.teardown()
    assert requests == [] and len(wandb_history("run", "train/loss")) == 4


def test_a_run_is_online_after_a_login(requests, cli, cliques, monkeypatch):
    monkeypatch.setattr("nodelight.engine.run.log_tables", lambda *_, **__: None)  # The server keeps no artifacts.
    wandb_command("login", "--host", os.environ["WANDB_BASE_URL"], KEY)
    settings = {path: path.read_bytes() for path in Path("wandb_config_dir").iterdir()}
    assert "offline" not in cli(f"{DAEGC} {cliques} --wandb tests --out run")
    assert settings == {path: path.read_bytes() for path in Path("wandb_config_dir").iterdir()}
    assert any(b"upsertBucket" in body for body in requests) and any(b"train/loss" in body for body in requests)


def test_the_users_own_settings_and_run_stand(requests, monkeypatch):
    for name, value in {
        "WANDB_MODE": "offline",
        "WANDB_NAME": "mine",
        "WANDB_DIR": str(Path("there").absolute()),
    }.items():
        monkeypatch.setenv(name, value)
    Path("there").mkdir()
    fit(nl.WVRN(), nl.Planted(60), wandb="tests", out="run")
    assert "mine" in [record.run.display_name for record in wandb_records("there")]
    with wandb.init(project="tests") as own, pytest.warns(UserWarning, match="already in progress"):
        fit(nl.WVRN(), nl.Planted(60), wandb="tests")
        assert wandb.run is own


@pytest.mark.parametrize("asked", [False, True])
def test_ids_and_columns_are_sent_only_on_request(asked, cli, cliques):
    cli(f"{DAEGC} {cliques} --wandb tests --wandb_tables {asked} --out run")
    sent = b"".join(path.read_bytes() for path in Path("run/wandb").rglob("*") if path.suffix in (".json", ".wandb"))
    assert (b"red3" in sent, b"Oslo" in sent) == (asked, asked)


def test_the_report_is_sent_only_on_request(cli, cliques):
    for asked in (False, True):
        cli(f"fit --model WVRN {cliques} --wandb tests --wandb_report {asked} --out {asked}")
        assert ["<svg" in page.read_text() for page in Path(f"{asked}/wandb").rglob("*.html")] == [True] * asked


def test_a_resumed_fit_goes_on_in_the_same_run(cli, cliques):
    cli(f"{DAEGC} {cliques} --wandb tests --out first")
    cli("fit --ckpt_path first --trainer.max_epochs 5 --out untracked")
    cli("fit --ckpt_path untracked --trainer.max_epochs 7 --wandb tests --out second")
    cli("test --ckpt_path second --wandb tests --out tested")
    first, second, tested = (next(Path(name).rglob("*.wandb")).name for name in ("first", "second", "tested"))
    assert first == second != tested and not Path("untracked/wandb").exists()
    assert wandb_history("second", "epoch") == [5, 6]


def test_no_retired_argument_is_passed_to_wandb(cli, monkeypatch):
    given, init = {}, wandb.init
    monkeypatch.setattr(wandb, "init", lambda **options: given.update(options) or init(**options))
    cli("fit --model WVRN --data Planted --data.num_nodes 60 --wandb tests")
    assert given["project"] == "tests" and "anonymous" not in given


def test_wandb_goes_offline_without_a_login(cli, requests, cliques):
    for name in ("a", "b"):
        assert "offline" in cli(f"{DAEGC} {cliques} --wandb tests --wandb_checkpoint true --out {name}")
        assert wandb_history(name, "train/loss") == pytest.approx(
            pd.read_csv(f"{name}/history.csv")["train/loss"].tolist()
        )
    assert wandb_history("a", "cluster/nmi") == [metrics("a")["cluster/nmi"]]
    records = wandb_records("a")
    assert any("num_clusters" in item.value_json for record in records for item in record.config.update)
    assert "model" in [record.artifact.type for record in records] and len(list(Path("a").rglob("*.table.json"))) == 2


def test_wandb_records_stay_in_the_run_folder_after_a_change_of_directory(cli, monkeypatch):
    for name in ("first", "second"):
        Path(name).mkdir()
        monkeypatch.chdir(name)
        cli("fit --data Planted --wandb tests --out run")
        assert len(wandb_history("run", "cluster/nmi")) == 1
