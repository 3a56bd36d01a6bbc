"""The moments of a short STFT's power, by a matrix product, which on a CPU beats so short an FFT."""

import jax.numpy as jnp
import numpy as np
from jax import Array

_BLOCK = 32  # samples


def power_moments(x: Array, taper: np.ndarray) -> tuple[Array, Array]:
    """The means of |S|^2 and |S|^4 over half-overlapping frames: `[bin, row]`, without the two real bins."""
    size, length = len(taper), x.shape[1]
    hop, angles = size // 2, 2 * np.pi * np.arange(size) / size
    waves = np.exp(-1j * np.outer(np.arange(1, hop), angles)) * taper
    # Each column holds the frames that start in one block, and so the short sizes share the costly step,
    # which is transposing.
    block = max(hop, _BLOCK)
    blocks, starts, frames = -(-length // block), np.arange(0, block, hop), length // hop - 1
    padded = jnp.pad(x, ((0, 0), (0, (blocks + 1) * block - length)))
    phases = padded.reshape(-1, blocks + 1, block).transpose(2, 0, 1)
    columns = jnp.concatenate([phases[..., :-1], phases[..., 1:]])[: block + hop]
    banded = np.stack([np.pad(waves, ((0, 0), (at, block - hop - at))) for at in starts.tolist()], axis=1)
    basis = np.stack([banded.real, banded.imag]).astype(x.dtype)
    real, imaginary = jnp.tensordot(basis, columns, 1, precision="highest")  # [bin, start, row, block]
    is_whole = starts[:, None] + block * jnp.arange(blocks)[None] < frames * hop
    power = jnp.where(is_whole[None, :, None], real**2 + imaginary**2, 0)
    mean, mean_square = (p.sum(axis=3).sum(axis=1) / frames for p in (power, power**2))
    return mean, mean_square
