"""Ctrl-C, the compilation cache, forked workers and other platforms."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from jaxbearing.cli.errors import user_errors
from jaxbearing.training.cluster import own_gpus

ROOT = Path(__file__).parents[2]


class InterruptedInFinaliser:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def interrupted_in_optional_import():
    with suppress(BaseException):
        signal.raise_signal(signal.SIGINT)


def interrupted_as_another_error():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError from None


@pytest.fixture
def default_handler():
    """A process that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize(
    "interrupt", [InterruptedInFinaliser, interrupted_in_optional_import, interrupted_as_another_error]
)
def test_ctrl_c_ends_a_command_wherever_it_lands(default_handler, capsys, interrupt):
    steps = []
    with pytest.raises(SystemExit, match="130"), user_errors():
        try:
            interrupt()
            for _ in range(1000):
                time.sleep(0.01)
            steps.append("worked on")
        finally:
            time.sleep(0.12)
            steps.append("cleaned up")
    assert (steps, capsys.readouterr().err) == (["cleaned up"], "interrupted\n")


def run(program, *arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if "COMPILATION_CACHE" not in name}
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=inherited | environment, capture_output=True, text=True, timeout=120
    )


CACHING = """
import pathlib, sys, jax, platformdirs
from jaxbearing.cli.process import set_up

def compile_anew(function):
    jax.clear_caches()
    jax.jit(function)(1.0)

folder = pathlib.Path(sys.argv[1])
platformdirs.user_cache_path = lambda name: folder
(folder / "jit_killed-0-cache").write_bytes(b"without its time of last use")
set_up()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
compile_anew(jax.lax.sin)
(entry,) = folder.glob("jit_sin-*-cache")
entry.write_bytes(entry.read_bytes()[:50])
compile_anew(jax.lax.sin)
print(entry.stat().st_size > 50)
"""


def test_the_compilation_cache_mends_itself(tmp_path):
    done = run(CACHING, tmp_path)
    assert (done.stdout, done.stderr) == ("True\n", "")


FORKING = """
import os, signal, jax, numpy as np, jaxbearing as jb

def in_worker(ones=np.ones):
    if not os.fork():
        signal.alarm(30)
        try:
            x = ones(512, "f")
            print(jb.stft(x, size=64, hop=32).block_until_ready().ndim, flush=True)
        except RuntimeError as error:
            print("spawn" in str(error), flush=True)
        os._exit(0)
    os.wait()

in_worker(jax.numpy.ones)  # before JAX has started, a fork does no harm
jax.numpy.ones(3).block_until_ready()
in_worker()  # which is the first to import the transforms
print(jb.stft(np.ones(512, "f"), size=64, hop=32).ndim, flush=True)
in_worker()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_transform_in_a_forked_worker_says_to_use_spawn():
    assert run(FORKING, JAX_PLATFORMS="cpu").stdout.split() == ["2", "True", "2", "True"]


WITHOUT_POSIX = """
import os, signal, sys
del signal.SIGPIPE, os.preadv
sys.modules.update(dict.fromkeys(["tensorflow_datasets", "array_record", "unrar"]))
from jaxbearing.cli.main import main
reader, writer = os.pipe()
os.close(reader)
os.dup2(writer, 1)
main(["info", sys.argv[1]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it takes away what only some platforms have")
def test_files_are_read_without_what_windows_lacks(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(9.0) % 2)
    done = run(WITHOUT_POSIX, tmp_path / "a.npy")
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize(
    ("visible", "per_task", "own"),
    [
        ("0", "1", [0]),
        ("3", None, [0]),
        ("0,1,2,3", None, [1]),
        ("2,3", "a100:2", [0, 1]),
        ("0,1,2,3", "2", [2, 3]),
        (None, None, None),
    ],
)
def test_the_second_slurm_task_of_a_node_finds_its_gpus(visible, per_task, own):
    environment = {"SLURM_LOCALID": "1", "CUDA_VISIBLE_DEVICES": visible, "SLURM_GPUS_PER_TASK": per_task}
    assert own_gpus({name: value for name, value in environment.items() if value}) == own
