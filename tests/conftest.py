import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings
from jax.experimental.compilation_cache import compilation_cache

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # test processes share one GPU
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory, worker_id):
    """One compilation cache serves every test, worker and child process. It is not the user's own."""
    base = tmp_path_factory.getbasetemp()
    cache = (base if worker_id == "master" else base.parent) / "cache"
    options = {
        "jax_compilation_cache_dir": str(cache / "compiled"),
        "jax_persistent_cache_min_compile_time_secs": 0.3,
        "jax_compilation_cache_max_size": 2**32,  # With a limit, JAX locks an entry while it writes it.
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        for name, value in options.items():
            jax.config.update(name, value)
            patch.setenv(name.upper(), str(value))
        compilation_cache.reset_cache()  # Collecting the tests may have compiled with the cache off.
        yield


@pytest.fixture(scope="session")
def recordings_folder():
    """The folder of real recordings (`cwru/`, `hit_sm/`, ...); tests that need it are skipped without it."""
    if "JAXBEARING_RECORDINGS" not in os.environ:
        pytest.skip("JAXBEARING_RECORDINGS does not name a folder of real recordings")
    return Path(os.environ["JAXBEARING_RECORDINGS"])
