"""The trajectory matrix X[i, j] = x[i + j] of SSA, and the products with it that never need to form it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.fft import next_fast_len


def matrix(x: Array, window: int) -> Array:
    """X itself, `[..., time]` to `[..., window, time - window + 1]`."""
    columns = x.shape[-1] - window + 1
    lags = jnp.arange(window, dtype=jnp.int32)
    return jax.vmap(lambda lag: lax.dynamic_slice_in_dim(x, lag, columns, -1), out_axes=-2)(lags)


def average(entries: Array) -> Array:
    """The means of `entries[..., i, j]` over i + j = t."""
    if entries.shape[-2] > entries.shape[-1]:
        entries = entries.mT
    *leading, rows, columns = entries.shape
    length = rows + columns - 1
    # Rows of length + 1, read back as rows of `length`, each start one place later than the last.
    padded = jnp.pad(entries, [(0, 0)] * (entries.ndim - 1) + [(0, rows)])
    flat = padded.reshape(*leading, rows * (length + 1))[..., : rows * length]
    sums = flat.reshape(*leading, rows, length).sum(-2)
    return sums / multiplicity(sums, rows)


def multiplicity(like: Array, window: int) -> Array:
    """How often each sample of `like[..., time]` occurs in X. The window is at most half the length."""
    t = lax.broadcasted_iota(jnp.int32, like.shape, like.ndim - 1)
    return jnp.minimum(jnp.minimum(t + 1, like.shape[-1] - t), window).astype(like.dtype)


def lag_covariance(x: Array, window: int) -> Array:
    """X X^T for signals `[rows, time]`.

    Its first row is a correlation. A step down a diagonal gains one product at the end and loses one at the
    start: C[i + 1, j + 1] = C[i, j] + x[K + i] x[K + j] - x[i] x[j], where X has K columns.
    """
    columns, size = x.shape[-1] - window + 1, next_fast_len(x.shape[-1], real=True)
    first = jnp.fft.irfft(jnp.fft.rfft(x, size) * jnp.fft.rfft(x[:, :columns], size).conj(), size)[:, :window]
    start, end = x[:, : window - 1], x[:, columns:]

    def next_row(row: Array, entries: tuple[Array, ...]) -> tuple[Array, Array]:
        leftmost, lost, gained = (entry[:, None] for entry in entries)
        return jnp.concatenate([leftmost, row[:, :-1] + gained * end - lost * start], axis=1), row

    entries = tuple(jnp.pad(a, ((0, 0), (0, 1))).T for a in (first[:, 1:], start, end))
    return lax.scan(next_row, first, entries)[1].swapaxes(0, 1)


def reconstruct(x: Array, basis: Array, members: np.ndarray) -> Array:
    """The diagonal average of u u^T X, summed over each group of vectors u, as `[rows, group, time]`.

    `basis` is `[rows, vector, window]`, and `members[group, vector]` says which vectors a group holds.
    Were the signal periodic, this would be a zero-phase filter with the gain |FFT(u)|^2. So filter the
    periodic signal, and take away what came from the columns that wrap around its seam.
    """
    window = basis.shape[-1]
    edge, length = window - 1, x.shape[-1]
    start, end = x[:, :edge], x[:, length - edge :]
    short, long = (next_fast_len(n, real=True) for n in (2 * window, length + 2 * edge))

    spectra = jnp.fft.rfft(basis, short)
    seam = jnp.fft.rfft(jnp.concatenate([end, start], axis=1), short)[:, None]
    wrapped_scores = jnp.fft.irfft(seam * spectra.conj(), short)[..., :edge]
    products = jnp.stack([spectra.conj(), jnp.fft.rfft(wrapped_scores, short)]) * spectra[None]
    taps, excess = jnp.fft.irfft((products[:, :, None] * members[None, None, :, :, None]).sum(3), short)

    taps = jnp.roll(taps, edge, axis=-1)[..., : 2 * edge + 1]
    periodic = jnp.fft.rfft(jnp.concatenate([end, x, start], axis=1), long)[:, None]
    sums = jnp.fft.irfft(periodic * jnp.fft.rfft(taps, long), long)[..., 2 * edge : 2 * edge + length]
    middle = jnp.zeros_like(sums[..., edge : length - edge])
    sums -= jnp.concatenate([excess[..., edge : 2 * edge], middle, excess[..., :edge]], axis=-1)
    return sums / multiplicity(sums, window)
