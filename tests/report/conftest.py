import shutil

import pytest

from earmark.cli.main import run
from earmark.corpus.corpus import reference
from earmark.corpus.demo import demo
from earmark.formats.writers import write_events

ODD = {
    "alarm": "<script>window.hacked=1</script>",
    "bell": "$x^{$",
    "bird": "Mésange",
    "engine": "=1+1",
    "spray": '"><img src=x onerror=hacked=1>',
    "voice": "_声 {{ 7 }}",
}


@pytest.fixture(scope="session")
def odd_labels():
    return sorted(ODD.values())


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Recordings with odd labels and names, in three parts."""
    root, corpus = tmp_path_factory.mktemp("odd"), demo(0, 0.1)
    for name, part in ("train", corpus.strong), ("validation", corpus.validation), ("test", corpus.test):
        (root / name).mkdir()
        for recording in part:
            shutil.copy(recording.path, root / name / f"$a$ &lt; {recording.name}")
        events = reference(part).replace({"event_label": ODD})
        write_events(events.assign(filename="$a$ &lt; " + events["filename"]), root / name / "labels.tsv")
    return root


@pytest.fixture(scope="session")
def runs(folder, tmp_path_factory):
    """The folders of a network, a forest and their fusion."""
    out = tmp_path_factory.mktemp("runs")
    network = ["trainer.max_steps=4", "trainer.epochs=2", "batch.size=2", "trainer.progress=false"]
    forest = ["model=car_forest", "model.trees=2", "model.depth=6", "model.gamma=4", "model.tests=1000"]
    commands = {
        "network": ["train", *network],
        "forest": ["train", *forest, "features=gammatone_denoised", "logger=csv"],
        "fusion": ["fuse", "fusion=mean", f"members=[{out / 'network'},{out / 'forest'}]", "logger=csv"],
    }
    for name, command in commands.items():
        assert run([*command, "data=folder", f"data.root={folder}", f"hydra.run.dir={out / name}"]) == 0
    return {name: out / name for name in commands}
