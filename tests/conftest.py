import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # test processes share one GPU
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    """The commands' compiled programs stay out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def recordings_folder():
    """The folder of real recordings (`cwru/`, `hit_sm/`, ...); tests that need it are skipped without it."""
    if "JAXBEARING_RECORDINGS" not in os.environ:
        pytest.skip("JAXBEARING_RECORDINGS does not name a folder of real recordings")
    return Path(os.environ["JAXBEARING_RECORDINGS"])
