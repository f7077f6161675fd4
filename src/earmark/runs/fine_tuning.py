"""Starting from a trained detector's network: to fine-tune it, or to grow a forest on its frames."""

from collections.abc import Collection, Iterable
from typing import Any

from earmark.detector.detector import Single
from earmark.detector.file import load
from earmark.errors import InputError
from earmark.features.log_mel import LogMel
from earmark.features.own import OwnFrontEndSettings
from earmark.formats.names import unify_labels
from earmark.neural.head import Network
from earmark.neural.pretrained_families import RATE
from earmark.parts import Allowed, is_part
from earmark.runs.overrides import overlaid


def source_network(path: str, allow: Iterable[Allowed]) -> tuple[Network, tuple[str, ...]]:
    detector = load(path, "cpu", allow=allow)
    if not isinstance(detector, Single) or not isinstance(detector.model, Network):
        raise InputError(
            f"init_from={path} is a forest or a fusion. Only a single network can be started from."
        )
    return detector.model, detector.classes


def inherit(given: dict[str, Any], typed: Collection[str], allow: Iterable[Allowed]) -> dict[str, Any]:
    """The settings with the source's features and architecture, except for the keys that the user has typed."""
    settings = source_network(str(given["init_from"]), allow)[0].settings
    front_end = getattr(settings, "features", {})
    features = front_end.as_given if isinstance(front_end, OwnFrontEndSettings) else dict(front_end)
    if given["model"]["kind"] == "quick_forest":
        features = features or {"kind": "own", "sample_rate": RATE}  # a pretrained encoder brings its own
        return _under_a_forest(given, typed, settings) | {"features": features}
    if settings.kind != given["model"]["kind"]:
        remedy = "model=pretrained" if settings.kind == "pretrained" else "model=default, cnn9, crnn or rnn"
        raise InputError(f"init_from={given['init_from']} is another kind of model. Use {remedy}.")
    if "features" in typed and is_part(given["features"]):
        features = given["features"]
    elif not is_part(features) and not is_part(given["features"]):
        features = given["features"] | features
    theirs = given | {"features": features, "model": given["model"] | dict(settings.architecture)}
    return overlaid(theirs, given, [key for key in typed if key.startswith(("features.", "model."))])


def _under_a_forest(given: dict[str, Any], typed: Collection[str], settings: Any) -> dict[str, Any]:
    """The network stays as it is, and so decides all that comes before the trees."""
    names = "levels", "silence", "time_pooling"
    fixed = "features.", "batch.seconds", "model.embedding", *(f"model.{name}" for name in names)
    if idle := [key for key in typed if key.startswith(fixed)]:
        raise InputError(f"{', '.join(idle)}: the network of init_from decides this. Leave it out.")
    theirs = {"levels": "absolute"} | dict(settings.architecture)
    model = given["model"] | {name: theirs[name] for name in names}
    return given | {"model": model, "batch": given["batch"] | {"seconds": settings.window}}


def take_over(network: Network, classes: tuple[str, ...], path: str, allow: Iterable[Allowed] = ()) -> None:
    """Copy the source's weights. Classes that both have keep their outputs; the others start afresh."""
    source, known = source_network(path, allow)
    own = network.state_dict()
    spelling = unify_labels(known + classes)
    rows = {spelling[name]: row for row, name in enumerate(known)}
    # A log-mel front end has nothing learned, and follows this run's hop and window.
    fixed = tuple(f"{name}." for name, module in network.named_modules() if isinstance(module, LogMel))
    weights = {key: value for key, value in source.state_dict().items() if not key.startswith(fixed)}
    for key in ("head.weight", "head.bias", "boundaries.own.weight", "boundaries.own.bias"):
        if key in own and key in weights and own[key].shape[1:] == weights[key].shape[1:]:
            theirs, weights[key] = weights[key].unflatten(0, (-1, len(known))), own[key].clone()
            for row, name in enumerate(classes):
                if spelling[name] in rows:
                    weights[key].unflatten(0, (-1, len(classes)))[:, row] = theirs[:, rows[spelling[name]]]
    for key in {*weights, *own}:
        if not key.startswith(fixed) and (
            key not in own or key not in weights or own[key].shape != weights[key].shape
        ):
            raise InputError(
                f"init_from={path} has another shape (at {key}). Keep its front end, encoder, embedding and sizes."
            )
    network.load_state_dict(own | weights)
