"""Joining the other processes of a run on several machines."""

import atexit
import logging
import os
import signal
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import jax

from jaxbearing.errors import ArgumentError, TrainingError, require


@contextmanager
def joined(coordinator: str | None, processes: int | None, process_id: int | None) -> Iterator[None]:
    """Enter before JAX first computes. With no options, it acts only under an `srun` of several tasks."""
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    unspecified = processes is None and coordinator is None
    if process_id is None and (processes == 1 or (unspecified and tasks == 1)):
        yield
        return
    _join(
        coordinator, processes, process_id, under_slurm=tasks > 1 and processes is None and process_id is None
    )
    try:
        yield
    except BaseException as error:
        # On its way out JAX would wait for the others, which are waiting for this one.
        atexit.register(os._exit, 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1)
        if isinstance(error, ValueError | RuntimeError) and ("Gloo" in str(error) or "NCCL" in str(error)):
            raise TrainingError(
                "another process of this run has ended: start them all again to go on"
            ) from error
        raise


def own_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """Which of the GPUs that a SLURM task sees are its own. None leaves the choice to JAX.

    JAX takes the task's number on its node, which is wrong where SLURM shows a task only its own GPUs.
    """
    visible = environment.get("CUDA_VISIBLE_DEVICES") or environment.get("ROCR_VISIBLE_DEVICES")
    if not visible or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    count = len(visible.split(","))
    per_task = int(environment.get("SLURM_GPUS_PER_TASK", "1").rpartition(":")[2])  # as in `2` or `a100:2`
    if count <= per_task:
        return list(range(count))
    first = per_task * int(environment.get("SLURM_LOCALID", "0"))
    return list(range(first, first + per_task))


def _join(coordinator: str | None, processes: int | None, process_id: int | None, under_slurm: bool) -> None:
    if not under_slurm:
        if coordinator is None or processes is None or process_id is None:
            raise ArgumentError("--coordinator, --processes and --process-id go together: give all three")
        require(0 <= process_id < processes, "--process-id", process_id, f"from 0 to below {processes}")
    host, _, port = (coordinator or "").rpartition(":")
    if coordinator is not None:
        valid = bool(host) and port.isdecimal() and 0 < int(port) < 2**16
        require(valid, "--coordinator", coordinator, "HOST:PORT, with a port from 1 to 65535")
    # Otherwise JAX listens on every interface.
    loopback = "127.0.0.1" if host in ("127.0.0.1", "localhost") else ""
    if process_id == 0:
        try:
            socket.create_server((loopback, int(port))).close()
        except OSError as error:
            raise ArgumentError(
                f"cannot listen at {coordinator} ({error.strerror}): use another port"
            ) from None
    logging.getLogger("jaxbearing").info("Waiting for the other processes of this run")
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.config.update("jax_enable_compilation_cache", False)  # a restart on cached programs hangs in jax 0.12
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        local_device_ids=own_gpus(os.environ) if under_slurm else None,
        cluster_detection_method="slurm" if under_slurm else "deactivate",  # never a cloud's metadata server
        coordinator_bind_address=f"{loopback}:{port}" if loopback else None,
    )
