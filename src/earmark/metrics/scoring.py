"""The rules that detections are scored by."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, ValidationError, model_validator

from earmark.errors import InputError
from earmark.settings import Settings

Metric = Literal[
    "event_f1_macro",
    "event_f1_micro",
    "event_er",
    "segment_f1_macro",
    "segment_f1_micro",
    "segment_er",
    "psds1",
    "psds2",
    "mpauc",
]
PROTOCOLS: dict[str, dict[str, float | None]] = {
    "dcase2019": {"collar": 0.2, "offset_share": 0.2, "segment": 1.0},
    "dcase2016": {"collar": 0.2, "offset_share": None, "segment": 1.0},
    "dcase2024": {"collar": 0.2, "offset_share": 0.2, "segment": 1.0},
}


class Scenario(NamedTuple):
    """The criteria and weights of a polyphonic sound detection score (Bilen et al. 2020)."""

    dtc: float  # the share of a detection that must lie on its class's events
    gtc: float  # the share of an event that such detections must cover
    cttc: float = 0.3  # the share of a false alarm on another class that makes it a cross-trigger
    alpha_ct: float = 0.0
    alpha_st: float = 1.0
    max_rate: float = 100.0  # false alarms an hour


SCENARIOS = {"psds1": Scenario(dtc=0.7, gtc=0.7), "psds2": Scenario(dtc=0.1, gtc=0.1, alpha_ct=0.5)}
INTERSECTION_F1 = Scenario(dtc=0.5, gtc=0.5)


class Scoring(Settings):
    """A protocol and what to optimise under it. The value `official` stands for the protocol's own."""

    protocol: Literal["dcase2019", "dcase2016", "dcase2024"]
    collar: Annotated[float, Field(gt=0)]
    offset_share: Annotated[float, Field(ge=0, le=1)] | None  # None: onsets only
    segment: Annotated[float, Field(ge=0.001)]
    metric: Metric

    @model_validator(mode="before")
    @classmethod
    def _fill_in_official_values(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        official = PROTOCOLS.get(str(given.get("protocol")), {})
        return given | {key: value for key, value in official.items() if given.get(key) == "official"}

    @classmethod
    def of(cls, protocol: str, **changes: float | str | None) -> Self:
        """A protocol's rules, with those `changes` that are not None."""
        if protocol not in PROTOCOLS:
            raise InputError(f"There is no protocol {protocol!r}. Choose one of {', '.join(PROTOCOLS)}.")
        values = {"protocol": protocol, "metric": "event_f1_macro", **PROTOCOLS[protocol]}
        return cls.model_validate(values).changed(**changes)

    def changed(self, **changes: float | str | None) -> Self:
        try:
            return self.model_validate(
                self.model_dump() | {k: v for k, v in changes.items() if v is not None}
            )
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{first['loc'][0]} is {first['input']!r}. {first['msg']}.") from None

    @property
    def has_mpauc(self) -> bool:
        return self.protocol == "dcase2024" or self.metric == "mpauc"

    @property
    def higher_is_better(self) -> bool:
        return not self.metric.endswith("_er")
