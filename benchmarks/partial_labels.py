"""What partial labels cost, beside complete labels of the same audio.

    python benchmarks/partial_labels.py quarter NOTES FOLDER [KEY=VALUE ...]
    python benchmarks/partial_labels.py halves YARD FOLDER [KEY=VALUE ...]

`quarter` keeps the labels of each training recording's first quarter, and sets `labelled=to_last_label` against
those stretches cut out. `halves` makes two corpora from one in DESED's layout, each labelled for half of the
classes, and sets them against the whole. All detectors are scored on the whole test part.
"""

import argparse
from pathlib import Path

import pandas as pd
import soundfile

import earmark
from earmark.corpus.corpus import Corpus, reference

Corpora = dict[str, Corpus]


def quarter(source: Path, folder: Path) -> tuple[Corpora, Corpus, str]:
    whole = earmark.read_corpus(source)
    for name in "partial", "cut":
        (folder / name).mkdir(parents=True, exist_ok=True)
    for recording in whole.strong + whole.validation:
        events = [event for event in recording.events if event.offset <= recording.duration / 4]
        if not events:
            continue
        samples, rate = soundfile.read(recording.path)
        end = round(max(event.offset for event in events) * rate) + 1
        for name, audio in {"partial": samples, "cut": samples[:end]}.items():
            stem = folder / name / recording.path.stem
            soundfile.write(stem.with_suffix(".flac"), audio, rate)
            stem.with_suffix(".txt").write_text("".join(f"{a}\t{b}\t{label}\n" for a, b, label in events))
    partial = earmark.read_corpus(folder / "partial", labelled="to_last_label")
    return (
        {"a quarter labelled": partial, "those cut out": earmark.read_corpus(folder / "cut")},
        whole,
        "dcase2016",
    )


def two_corpora(whole: Corpus, folder: Path, shared: bool) -> Corpus:
    """Each is labelled for half of the classes. They have the same recordings, or half of them each."""
    roots = [folder / "first", folder / "second"]
    parts = {"train/strong": whole.strong, "train/weak": whole.weak, "validation": whole.validation}
    for number, root in enumerate(roots):
        classes = whole.classes[number::2]
        for name, part in parts.items():
            own, place = part if shared else part[number::2], root / name
            for recording in own:
                if not (link := place / recording.name).exists():
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(recording.path.absolute())
            if part is whole.weak:
                tags = [(r.name, ",".join(tag for tag in r.tags if tag in classes)) for r in own]
                table = pd.DataFrame(tags, columns=["filename", "event_labels"])
                table.to_csv(place / "labels.tsv", sep="\t", index=False)
            else:
                events = reference(own)
                kept = events[events["event_label"].isin(classes)]
                names = pd.DataFrame({"filename": [r.name for r in own]})
                earmark.write_events(pd.concat([names, kept]), place / "labels.tsv", overwrite=True)
    return earmark.read_corpus(roots)


def halves(source: Path, folder: Path) -> tuple[Corpora, Corpus, str]:
    whole = earmark.read_corpus(source)
    corpora = {
        "half of the recordings each": two_corpora(whole, folder / "divided", shared=False),
        "the same recordings in both": two_corpora(whole, folder / "shared", shared=True),
        "fully labelled": whole,
    }
    return corpora, whole, "dcase2019"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("case", choices=["quarter", "halves"])
    parser.add_argument("source", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*")
    args = parser.parse_args()
    corpora, whole, protocol = {"quarter": quarter, "halves": halves}[args.case](args.source, args.folder)
    collar = 0.05 if args.case == "quarter" else 0.2
    settings = [
        f"scoring={protocol}",
        f"scoring.collar={collar}",
        "scoring.metric=event_f1_macro",
        "logger=csv",
        *args.overrides,
    ]
    for name, corpus in corpora.items():
        run = earmark.train(corpus, args.folder / "runs" / " ".join([name, *args.overrides]), settings)
        audio = whole.test[0].path.parent
        scores = earmark.evaluate(
            reference(whole.test), run.detector, audio=audio, protocol=protocol, collar=collar
        )
        print(
            name,
            *(f"{key} {scores[key]:.3f}" for key in ("event_f1_macro", "psds1", "psds2")),
            sep="\t",
            flush=True,
        )


if __name__ == "__main__":
    main()
