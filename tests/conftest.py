import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("earmark", derandomize=True, deadline=None, database=None)
settings.load_profile("earmark")


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora."""
    if not os.environ.get("EARMARK_CORPORA"):
        pytest.skip("EARMARK_CORPORA is not set")
    return Path(os.environ["EARMARK_CORPORA"])


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARMARK_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
