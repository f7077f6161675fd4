"""The steps from a layout's files to one corpus, for one folder or for several."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from earmark.corpus.class_names import all_labels
from earmark.corpus.composed import with_background
from earmark.corpus.corpus import Corpus
from earmark.corpus.notes import CorpusError
from earmark.corpus.preparing import completed, holding_back, to_hold_back, with_split
from earmark.corpus.recordings import CorpusReader
from earmark.corpus.several import Member, joined, member_names
from earmark.formats.bulk import uncollected

Gather = Callable[[Path, CorpusReader], Corpus]  # the recordings, with their labels as the files give them


class Plan(NamedTuple):
    root: Path
    reader: CorpusReader
    gather: Gather
    share: float  # for validation, in the automatic split
    seed: int  # of that split
    held_back: float  # the share of the isolated events from which validation is composed
    by_events: bool = True  # whether the split counts events as well as recordings
    labelled_for: Collection[str] = ()  # classes that the user says it was labelled for


def read_planned(plans: Sequence[Plan], *, complete: bool) -> Corpus:
    """One corpus with its automatic split. If `complete`, also with the validation that has to be made."""
    with uncollected():
        gathered = [_gathered(plan) for plan in plans]
        labels = [
            {*all_labels(c), *plan.reader.declared.classes} for plan, c in zip(plans, gathered, strict=True)
        ]
        corpora, problems = _finished(plans, gathered, labels)
    if not problems and not any(corpus.classes for corpus in corpora):
        problems.append(
            f"{', '.join(str(plan.root) for plan in plans)}: found no labelled events to train on. "
            "Put a label file beside each recording (a.wav, a.txt), add a CSV table of filename, onset, "
            "offset and event_label, or put isolated events in events/<class>/."
        )
    if len(plans) == 1:
        (plan,), (corpus,) = plans, corpora
        corpus = corpus if plan.held_back else with_split(corpus, plan.share, plan.seed, plan.by_events)
        if complete and not problems:
            corpus = completed(corpus, plan.held_back, plan.share, plan.seed)
    else:
        corpora = _split_each(plans, corpora)
        if complete and not problems:
            corpora = _complete_each(plans, corpora)
        names = member_names([plan.root for plan in plans])
        members = [
            Member(name, corpus, [*plan.reader.declared.classes, *plan.labelled_for], bool(own))
            for name, corpus, plan, own in zip(names, corpora, plans, labels, strict=True)
        ]
        corpus = joined(members, any(plan.reader.settings.keep_case for plan in plans))
    if problems:
        raise CorpusError(problems, corpus)
    return corpus


def _gathered(plan: Plan) -> Corpus:
    """What the search for files warns of, such as links that loop, becomes a note, once."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        corpus = plan.gather(plan.root, plan.reader)
    plan.reader.notes += dict.fromkeys(str(w.message) for w in caught if w.category is UserWarning)
    return corpus


def _finished(
    plans: Sequence[Plan], gathered: list[Corpus], labels: list[set[str]]
) -> tuple[list[Corpus], list[str]]:
    """Each corpus under its settings, and the problems of all."""
    corpora, problems = [], []
    for plan, corpus in zip(plans, gathered, strict=True):
        elsewhere: set[str] = set()
        for other, own in zip(plans, labels, strict=True):
            if other is not plan:
                elsewhere.update(own, (other.reader.settings.rename or {}).values())
        try:
            corpora.append(plan.reader.finish(corpus, elsewhere))
        except CorpusError as error:
            corpora.append(error.corpus)
            problems += error.problems
    return corpora, list(dict.fromkeys(problems))


def _split_each(plans: Sequence[Plan], corpora: list[Corpus]) -> list[Corpus]:
    """Every corpus validates its own classes. Groups can span corpora, so those are held back from all at once."""
    corpora = [replace(corpus, folds=()) for corpus in corpora]
    pairs = list(zip(plans, corpora, strict=True))
    waiting = [not corpus.validation and not (plan.held_back and corpus.isolated) for plan, corpus in pairs]
    grouped = [
        r for corpus, waits in zip(corpora, waiting, strict=True) if waits for r in corpus.strong if r.group
    ]
    held = to_hold_back(tuple(grouped), plans[0].share, plans[0].seed, plans[0].by_events)
    return [
        with_split(corpus, plan.share, plan.seed, plan.by_events)
        if waits and not any(recording.group for recording in corpus.strong)
        else holding_back(corpus, held)
        for (plan, corpus), waits in zip(pairs, waiting, strict=True)
    ]


def _complete_each(plans: Sequence[Plan], corpora: list[Corpus]) -> list[Corpus]:
    """Tags validate only where nothing has times, and a corpus whose groups all train is not cut into pieces."""
    any_times = any(corpus.validation or corpus.strong or corpus.isolated for corpus in corpora)
    any_validation = any(corpus.validation for corpus in corpora)
    done = []
    for plan, corpus in zip(plans, corpora, strict=True):
        has_times = corpus.isolated or any(recording.events for recording in corpus.strong)
        grouped = any_validation and any(recording.group for recording in corpus.strong)
        if corpus.classes and (has_times or not any_times) and not grouped:
            corpus = completed(corpus, plan.held_back if corpus.isolated else 0, plan.share, plan.seed)
        done.append(with_background(corpus))
    return done
