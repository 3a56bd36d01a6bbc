"""Descriptions of graphics cards, from which XLA makes devices that compile but cannot run."""

from collections.abc import Sequence
from functools import cache
from importlib import metadata
from typing import NamedTuple

import jax
from jax.experimental import topologies


class Card(NamedTuple):
    capability: tuple[int, int]
    multiprocessors: int
    threads: int  # of one multiprocessor
    shared_bytes: int  # of one multiprocessor
    gigahertz: float
    cache_bytes: int
    bytes_per_second: int
    memory_bytes: int


CARDS = {
    "H100": Card((9, 0), 132, 2048, 233472, 1.98, 50 * 2**20, 3352 * 10**9, 80 * 2**30),
    "RTX 4090": Card((8, 9), 128, 1536, 102400, 2.52, 72 * 2**20, 1008 * 10**9, 24 * 2**30),
}


def missing_compiler() -> str | None:
    """One line that says what to install, unless XLA's CUDA plugin for this version of JAX is there."""
    installed = {
        (package.name or "").replace("_", "-"): package.version for package in metadata.distributions()
    }
    plugins = {installed.get(f"jax-cuda{major}-pjrt") for major in (12, 13)}
    if jax.__version__ in plugins:
        return None
    packages = " ".join(f"jax-cuda13-{part}=={jax.__version__}" for part in ("plugin", "pjrt"))
    return (
        f"Plans need XLA's CUDA plugin: run `pip install --target FOLDER {packages} "
        "nvidia-cuda-nvcc nvidia-cuda-runtime`, and add FOLDER to PYTHONPATH."
    )


@cache
def devices(name: str, count: int) -> Sequence[jax.Device]:
    card = CARDS[name]
    description = f"""
        gpu_device_info {{
          cuda_compute_capability {{ major: {card.capability[0]} minor: {card.capability[1]} }}
          core_count: {card.multiprocessors} fpus_per_core: 128 clock_rate_ghz: {card.gigahertz}
          l2_cache_size: {card.cache_bytes} memory_bandwidth: {card.bytes_per_second}
          device_memory_size: {card.memory_bytes}
          threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: {card.threads}
          shared_memory_per_block: 49152 shared_memory_per_core: {card.shared_bytes}
          shared_memory_per_block_optin: {card.shared_bytes - 1024}
          registers_per_core_limit: 65536 registers_per_block_limit: 65536
          block_dim_limit_x: {2**31 - 1} block_dim_limit_y: 65535 block_dim_limit_z: 65535
        }}
        platform_name: "CUDA" dnn_version_info {{ major: 9 minor: 22 }} runtime_version {{ major: 13 }}
        device_description_str: "NVIDIA {name}"
    """
    topology = topologies.get_topology_desc(name, "cuda", target_config=description, topology=f"1x1x{count}")
    return topology.devices
