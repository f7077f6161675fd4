import json
import os
import subprocess
import sys

import matplotlib
import pytest
import wandb
from pytorch_lightning.loggers import CSVLogger
from small_runs import command, small, without_reports, write_folder  # noqa: F401
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from wandb_files import wandb_records

pytestmark = pytest.mark.usefixtures("without_reports")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("data"))


def test_wandb_keeps_all_in_the_runs_folder_and_a_resumed_run_stays_one(data, tmp_path):
    home, folder = tmp_path / "home", tmp_path / "run"
    home.mkdir()
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "WANDB_"))}
    environment |= {"HOME": str(home), "MPLCONFIGDIR": matplotlib.get_cachedir()}
    words = [*small("logger=wandb"), "data=folder", f"data.root={data}", f"hydra.run.dir={folder}"]
    subprocess.run([sys.executable, "-m", "earmark", "train", *words], env=environment, check=True)
    assert [path for path in home.rglob("*") if "wandb" in str(path.relative_to(home))] == []

    records, (files,) = wandb_records(folder), folder.glob("wandb/offline-run-*/files")
    assert "artifact" not in records
    named = [file.path for record in records["files"] for file in record.files]
    assert "detector.safetensors" in named
    assert all(not os.path.isabs(name) and not (files / name).is_symlink() for name in named)  # noqa: PTH117
    logged = {
        (item.key, *item.nested_key): item.value_json for row in records["history"] for item in row.item
    }
    assert not any("tone" in "/".join(key) for key in logged)
    (table,) = (json.loads((files / name).read_text()) for name in named if name.endswith(".table.json"))
    scores = json.loads((folder / "metrics.json").read_text())["validation"]["classes"]["tone"]
    row = dict(zip(table["columns"], table["data"][0], strict=True))
    assert (row["part"], row["class"], row["reference_events"]) == (
        "validation",
        "tone",
        scores["reference_events"],
    )

    (folder / "metrics.json").unlink()
    assert command(data, folder, "logger=wandb") == 0
    assert wandb_records(folder, 1)["run"][0].run_id == records["run"][0].run_id


def test_a_wandb_that_cannot_start_loses_nothing(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(wandb, "init", lambda **_: open(tmp_path))  # noqa: SIM115, PTH123
    assert command(data, tmp_path, "logger=wandb") == 0
    assert "W&B could not be started" in capsys.readouterr().err
    assert (tmp_path / "report.html").exists()
    assert list(tmp_path.glob("logs/*/metrics.csv"))


def test_any_lightning_logger_works_and_its_failure_loses_nothing(data, tmp_path, monkeypatch, capsys):
    def full(*_, **__):
        raise OSError("No space left")

    monkeypatch.setattr(CSVLogger, "log_metrics", full)
    assert command(data, tmp_path, "logger={_target_:pytorch_lightning.loggers.CSVLogger,name:mine}") == 0
    assert capsys.readouterr().err.count("No space left") == 1
    assert "validation_share" in (tmp_path / "mine/version_0/hparams.yaml").read_text()
    assert (tmp_path / "report.html").exists()


def test_tensorboard_gets_the_curves_and_the_scores(data, tmp_path):
    assert command(data, tmp_path, "logger=tensorboard") == 0
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    expected = json.loads((tmp_path / "metrics.json").read_text())["validation"]["segment_er"]
    assert events.Scalars("final/validation/segment_er")[0].value == pytest.approx(expected)
    assert events.Scalars("train/loss")
