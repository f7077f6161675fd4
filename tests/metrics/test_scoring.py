from importlib.resources import files

import pytest
from omegaconf import OmegaConf

from earmark.errors import InputError
from earmark.metrics.scoring import Scoring


def configured(name, **changes):
    text = (files("earmark.conf") / "scoring" / f"{name}.yaml").read_text()
    return Scoring(**OmegaConf.to_container(OmegaConf.create(text)) | changes)


def test_configs_have_the_official_values():
    new, old = configured("dcase2019"), configured("dcase2016")
    assert (new.collar, new.offset_share, new.segment, new.higher_is_better) == (0.2, 0.2, 1, True)
    assert (old.collar, old.offset_share, old.segment, old.higher_is_better) == (0.2, None, 1, False)


def test_values_can_be_overridden():
    scoring = configured("dcase2019", collar=0.02, offset_share=None)
    assert (scoring.collar, scoring.offset_share) == (0.02, None)


@pytest.mark.parametrize("collar", [-1, 0, float("nan")])
def test_a_bad_collar_is_named(collar):
    with pytest.raises(InputError, match="collar"):
        Scoring.of("dcase2019", collar=collar)
