"""The trajectory matrix X[i, j] = x[i + j] of SSA, and the products with it that never need to form it."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial
from scipy.fft import next_fast_len

from jaxbearing import backend
from jaxbearing.transforms.cpu import covariance
from jaxbearing.transforms.frames import frames

SHORTEST_SEGMENT = 256


def matrix(x: Array, window: int) -> Array:
    """X itself, `[..., time]` to `[..., window, time - window + 1]`."""
    return frames(x, x.shape[-1] - window + 1, hop=1)


def average(entries: Array) -> Array:
    """The means of `entries[..., i, j]` over i + j = t."""
    if entries.shape[-2] > entries.shape[-1]:
        entries = entries.mT
    sums = _skewed(entries).sum(-2)
    return sums / multiplicity(sums, entries.shape[-2])


def _skewed(entries: Array) -> Array:
    """Move row i by i places to the right, among zeros, so that each antidiagonal becomes a column."""
    *leading, rows, columns = entries.shape
    length = rows + columns - 1
    # Rows of length + 1, read back as rows of `length`, each start one place later than the last.
    padded = jnp.pad(entries, [(0, 0)] * (entries.ndim - 1) + [(0, rows)])
    flat = padded.reshape(*leading, rows * (length + 1))[..., : rows * length]
    return flat.reshape(*leading, rows, length)


def multiplicity(like: Array, window: int) -> Array:
    """How often each sample of `like[..., time]` occurs in X. The window is at most half the length."""
    t = lax.broadcasted_iota(jnp.int32, like.shape, like.ndim - 1)
    return jnp.minimum(jnp.minimum(t + 1, like.shape[-1] - t), window).astype(like.dtype)


def lag_covariance(x: Array, window: int) -> Array:
    """X X^T for signals `[rows, time]`.

    A step down a diagonal gains one product at the end and loses one at the start:
    C[i + 1, j + 1] = C[i, j] + x[K + i] x[K + j] - x[i] x[j], where X has K columns.
    """
    first, (start, end) = _first_row(x, window), _ends(x, window)
    if backend.on_cpu():
        return covariance.row_by_row(first, start, end)

    def products(samples: Array) -> Array:
        """Entry [i, lag] is samples[i - 1] samples[i - 1 + lag], and row 0 is zero."""
        delayed = matrix(jnp.pad(samples, ((0, 0), (1, window - 1))), window)
        return delayed[..., :1] * delayed

    by_lag = first[:, None] + jnp.cumsum(products(end) - products(start), axis=1)
    upper = _skewed(by_lag)[..., :window]
    return jnp.where(jnp.tri(window, dtype=bool)[None], upper.mT, upper)


def covariance_product(x: Array, window: int) -> Partial:
    """The map from `[rows, vector, window]` to X X^T times each vector, at a cost that only the window sets.

    Were the signal periodic, X X^T would be Toeplitz. So convolve, and take away the columns around the seam.
    """
    size = _short_size(window)
    seam = _seam_spectrum(x, window)
    leading_samples = jnp.fft.rfft(_ends(x, window)[1], size)[:, None]
    lags = _first_row(x, window)[:, None] + _correlate(seam, leading_samples, size)[..., :window]
    return Partial(_toeplitz_less_seam, 2 * jnp.fft.rfft(lags, size).real - lags[..., :1], seam)


def _toeplitz_less_seam(gains: Array, seam: Array, vectors: Array) -> Array:
    window = vectors.shape[-1]
    size = _short_size(window)
    spectra = jnp.fft.rfft(vectors, size)
    excess = seam * _seam_scores(seam, spectra, window).conj()
    return jnp.fft.irfft(gains * spectra - excess, size)[..., :window]


def reconstruct(x: Array, basis: Array, members: np.ndarray) -> Array:
    """The diagonal average of u u^T X, summed over each group of vectors u, as `[rows, group, time]`.

    `basis` is `[rows, vector, window]`, and `members[group, vector]` is each vector's weight in a group.
    Were the signal periodic, this would be a zero-phase filter with the gain |FFT(u)|^2. So filter the
    periodic signal, and take away what came from the columns that wrap around its seam.
    """
    window = basis.shape[-1]
    edge, length = window - 1, x.shape[-1]
    short = _short_size(window)

    spectra = jnp.fft.rfft(basis, short)
    scores = _seam_scores(_seam_spectrum(x, window), spectra, window)
    products = jnp.stack([spectra.conj(), scores]) * spectra[None]
    taps, excess = jnp.fft.irfft(_group_sums(products, members), short)

    taps = jnp.roll(taps, edge, axis=-1)[..., : 2 * edge + 1]
    filtered = _filter(x, taps)
    before, sums, after, _ = jnp.split(filtered, [edge, edge + length, 2 * edge + length], axis=-1)
    # What the filter spills past one end comes in at the other.
    middle = jnp.zeros_like(sums[..., edge : length - edge])
    sums += jnp.concatenate(
        [after - excess[..., edge : 2 * edge], middle, before - excess[..., :edge]], axis=-1
    )
    return sums / multiplicity(sums, window)


def convolve(x: Array, basis: Array, members: np.ndarray) -> Array:
    """As `reconstruct`, and quicker for many groups of a signal that is only a few windows long.

    The sums over the antidiagonals of u u^T X are the convolution of u with its scores u^T X.
    """
    window, length = basis.shape[-1], x.shape[-1]
    size = next_fast_len(length, real=True)
    spectra = jnp.fft.rfft(basis, size)
    scores = _correlate(jnp.fft.rfft(x, size)[:, None], spectra, size)[..., : length - window + 1]
    sums = jnp.fft.irfft(_group_sums(spectra * jnp.fft.rfft(scores, size), members), size)[..., :length]
    return sums / multiplicity(sums, window)


def _group_sums(products: Array, members: np.ndarray) -> Array:
    """`[..., vector, bin]` to `[..., group, bin]`."""
    if np.array_equal(members, np.eye(len(members))):
        return products
    if not backend.on_cpu():
        return jnp.einsum("gv,...vb->...gb", members.astype(products.dtype), products)
    # XLA multiplies complex matrices slowly on a CPU.
    parts = (products.real, products.imag)
    return lax.complex(*(jnp.einsum("gv,...vb->...gb", members.astype(p.dtype), p) for p in parts))


def project(x: Array, basis: Array, members: np.ndarray) -> Array:
    """As `reconstruct`, from each group's projector P, the sum of u u^T, and accurate in float32.

    Away from the ends, averaging P X is a filter whose taps are the sums of the diagonals of P. The ends are
    means of few entries, which the rounding of an FFT would swamp, so there P X itself is formed.
    """
    window, length = basis.shape[-1], x.shape[-1]
    edge = window - 1
    kept = basis[:, None] * members[None, :, :, None].astype(x.dtype)
    projectors = jnp.einsum("rgvi,rvj->rgij", kept, basis, precision="highest")

    taps = _skewed(projectors[..., ::-1]).sum(-2) / window
    middle = _filter(x, taps)[..., 2 * edge : length]

    corners = [matrix(samples, window) for samples in (x[:, : edge + window], x[:, length - edge - window :])]
    projected = jnp.matmul(projectors, jnp.concatenate(corners, axis=2)[:, None], precision="highest")
    head, tail = (average(corner) for corner in jnp.split(projected, 2, axis=3))
    return jnp.concatenate([head[..., :edge], middle, tail[..., window:]], axis=-1)


def _filter(x: Array, taps: Array) -> Array:
    """The whole convolution with `taps[rows, group, 2 window - 1]`, and then zeros, by overlap-add."""
    segments, size = _segments(x, (taps.shape[-1] + 1) // 2)
    hop = segments.shape[-1]
    parts = jnp.fft.irfft(jnp.fft.rfft(segments, size)[:, None] * jnp.fft.rfft(taps, size)[:, :, None], size)
    own = jnp.pad(parts[..., :hop], ((0, 0), (0, 0), (0, 1), (0, 0)))
    spilled = jnp.pad(parts[..., hop:], ((0, 0), (0, 0), (1, 0), (0, 2 * hop - size)))
    return lax.collapse(own + spilled, 2)


def _first_row(x: Array, window: int) -> Array:
    """Of X X^T: the signal's correlation with the samples that start a column."""
    length = x.shape[-1]
    if not backend.on_cpu():
        size = next_fast_len(length, real=True)
        starts = jnp.where(jnp.arange(length)[None] <= length - window, x, 0)
        spectra = jnp.fft.rfft(jnp.stack([x, starts]), size)
        return _correlate(spectra[0], spectra[1], size)[:, :window]

    # By short segments: the autocorrelation, less that of the samples that start no column.
    (segments, size), edge, short = _segments(x, window), window - 1, _short_size(window)

    def products(early: Array, late: Array, size: int) -> Array:
        spectra = jnp.fft.rfft(late, size) * jnp.fft.rfft(early, size).conj()
        return jnp.fft.irfft(spectra.sum(axis=1), size)[:, :window]

    end = _ends(x, window)[1][:, None]
    within = products(segments, segments, size) - products(end, end, short)  # `_filter` shares the FFT
    if segments.shape[1] == 1:
        return within
    starts = jnp.pad(segments[:, 1:, :edge], ((0, 0), (0, 0), (edge, 0)))
    return within + products(segments[:, :-1, segments.shape[2] - edge :], starts, short)


def _segments(x: Array, window: int) -> tuple[Array, int]:
    """`[rows, segment, hop]`, and an FFT size with room to filter one. Many short FFTs beat one long."""
    length, spill = x.shape[-1], 2 * (window - 1)
    count = max(1, length // max(SHORTEST_SEGMENT, 6 * spill))
    size = next_fast_len(-(-length // count) + spill, real=True)
    hop = size - spill
    count = -(-length // hop)
    return jnp.pad(x, ((0, 0), (0, count * hop - length))).reshape(-1, count, hop), size


def _ends(x: Array, window: int) -> tuple[Array, Array]:
    return x[:, : window - 1], x[:, x.shape[-1] - window + 1 :]


def _seam_spectrum(x: Array, window: int) -> Array:
    """Of the samples around the place where the signal's end would meet its start, `[rows, 1, bin]`."""
    return jnp.fft.rfft(jnp.concatenate(_ends(x, window)[::-1], axis=1), _short_size(window))[:, None]


def _seam_scores(seam: Array, spectra: Array, window: int) -> Array:
    """The spectrum of each vector's products with the columns that cross the seam."""
    size = _short_size(window)
    return jnp.fft.rfft(_correlate(seam, spectra, size)[..., : window - 1], size)


def _correlate(spectrum: Array, other: Array, size: int) -> Array:
    return jnp.fft.irfft(spectrum * other.conj(), size)


def _short_size(window: int) -> int:
    return next_fast_len(2 * window, real=True)
