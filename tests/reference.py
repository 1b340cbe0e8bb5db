"""Slow float64 versions of ivlib's numerics, written straight from the equations. Nothing here imports ivlib."""

import numpy as np
import scipy.linalg
from scipy import signal, special, stats
from sklearn.svm import SVC

# The front end


def cepstra(samples, rate, count=19, bands=30):
    """Log energy and MFCCs of each 25 ms frame. Pre-emphasis is applied as its frequency response."""
    length, hop, size = rate // 40, rate // 100, rate // 40
    hertz, response = signal.freqz([1, -0.97], worN=np.arange(size // 2 + 1) * rate / size, fs=rate)
    mel = 2595 * np.log10(1 + hertz / 700)
    edges = np.linspace(*2595 * np.log10(1 + np.array([20, 0.475 * rate]) / 700), bands + 2)
    filters = np.array([np.interp(mel, edges[b : b + 3], [0, 1, 0]) for b in range(bands)])
    cosines = np.sqrt(2 / bands) * np.cos(np.pi * np.outer(np.arange(1, count + 1), np.arange(bands) + 0.5) / bands)
    window = np.sin(np.pi * np.arange(1, length + 1) / (length + 1)) ** 2
    rows = []
    for start in range(0, len(samples) - length + 1, hop):
        frame = samples[start : start + length].astype(np.float64)
        power = np.abs(np.fft.rfft((frame - frame.mean()) * window, size)) ** 2
        rows.append([power.sum(), *filters @ (power * np.abs(response) ** 2)])
    logs = np.log(np.array(rows) + 1e-10 * np.mean(rows, axis=0)[0])  # with a floor 100 dB under the mean energy
    return np.column_stack([logs[:, 0], logs[:, 1:] @ cosines.T])


def derivative(frames):
    padded = np.pad(frames.astype(np.float64), ((2, 2), (0, 0)), mode="edge")
    return np.array([np.polyfit(np.arange(5), padded[t : t + 5], 1)[0] for t in range(len(frames))])


def warp(frames, window=301):
    window, rows = min(window, len(frames)), []
    for t in range(len(frames)):
        start = np.clip(t - window // 2, 0, len(frames) - window)
        rows.append(stats.rankdata(frames[start : start + window], axis=0)[t - start])
    return stats.norm.ppf((np.array(rows) - 0.5) / window)


def speech_frames(samples, weight=0.95):
    """Spectral subtraction at 8 kHz with the cleaned signal rebuilt: a decision for each 25 ms frame, every 10 ms."""
    transform = signal.ShortTimeFFT(signal.get_window("hann", 512), hop=128, fs=8000)
    spectra = transform.stft(samples.astype(np.float64)).T
    magnitudes = np.abs(spectra)
    whole = magnitudes[3:-4]  # the outer frames run past the signal
    whole = whole[whole.any(axis=1)]  # digital silence is not noise
    noise = whole[np.argsort((whole**2).sum(axis=1))[: len(whole) // 20]].mean(axis=0)
    for spectrum, magnitude in zip(spectra, magnitudes, strict=True):
        g = magnitude.sum() / noise.sum()
        a, b = np.clip(4.5 - 0.5 * g, 0.5, 4), 0.01 if g < 1 else 0.05
        kept = np.where(magnitude > (a + b) * noise, magnitude - a * noise, b * noise)
        spectrum[:] = kept * np.exp(1j * np.angle(spectrum))
    cleaned = transform.istft(spectra.T, k1=len(samples))
    centres = np.arange(100, len(samples) - 99, 80)
    amplitude = np.array([np.sqrt(np.mean(cleaned[centre - 40 : centre + 40] ** 2)) for centre in centres])
    smooth = np.convolve(amplitude, np.ones(4) / 4, "same")
    ordered = np.sort(smooth)
    lowest, highest = ordered[: len(ordered) // 10], ordered[-(len(ordered) // 20) :]
    return smooth > min(weight * lowest.mean() + (1 - weight) * highest.min(), highest.mean() / 5)


# The UBM and total variability. `ubm` has weights (C,), means (C, D) and variances (C, D).


def posteriors(ubm, frames):
    """Every component's posterior (T, C), and the total log-likelihood."""
    joint = np.log(ubm.weights) + stats.norm.logpdf(frames[:, None], ubm.means, np.sqrt(ubm.variances)).sum(axis=2)
    return special.softmax(joint, axis=1), special.logsumexp(joint, axis=1).sum()


def statistics(ubm, frames):
    """Counts (C,) and centred sums (C, D), not whitened."""
    gamma = posteriors(ubm, frames)[0]
    return gamma.sum(axis=0), np.einsum("tc,tcd->cd", gamma, frames[:, None] - ubm.means)


def factor_posterior(matrix, variances, counts, sums):
    """The mean and precision of w in m + T w (Eq. 1), for T (C D, K) in the features' own units."""
    occupancy, inverse = np.diag(np.repeat(counts, variances.shape[1])), np.diag(1 / variances.ravel())
    precision = np.eye(matrix.shape[1]) + matrix.T @ inverse @ occupancy @ matrix
    return np.linalg.solve(precision, matrix.T @ inverse @ sums.ravel()), precision


def total_variability_step(matrix, variances, utterances):
    """T after one EM step and one minimum-divergence step, over (counts, sums) pairs."""
    inferred = [factor_posterior(matrix, variances, *utterance) for utterance in utterances]
    seconds = [np.linalg.inv(precision) + np.outer(w, w) for w, precision in inferred]
    blocks = []
    for c in range(len(variances)):
        cross = sum(np.outer(sums[c], w) for (_, sums), (w, _) in zip(utterances, inferred, strict=True))
        weighted = sum(counts[c] * second for (counts, _), second in zip(utterances, seconds, strict=True))
        blocks.append(cross @ np.linalg.inv(weighted))
    return np.vstack(blocks) @ np.linalg.cholesky(np.mean(seconds, axis=0))


def marginal_likelihood(matrix, variances, counts, sums):
    """log p(sums | T) - log p(sums | T = 0), with w integrated out."""
    occupancy = np.repeat(counts, variances.shape[1])
    noise, signal_ = np.diag(occupancy * variances.ravel()), occupancy[:, None] * matrix
    density = stats.multivariate_normal.logpdf
    return density(sums.ravel(), cov=noise + signal_ @ signal_.T) - density(sums.ravel(), cov=noise)


# Projections


def speakers(rng, counts, dimension):
    """Vectors in a shuffled order, with counts[i] for speaker i and correlated sessions, and their labels."""
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    mixing = rng.standard_normal((dimension, dimension)) / np.sqrt(dimension) + np.eye(dimension)
    sessions = 0.4 * rng.standard_normal((len(labels), dimension)) @ mixing
    return rng.standard_normal((len(counts), dimension))[labels] + sessions, labels


def scatters(vectors, labels):
    """S_w and S_b, Eqs. 3 to 5."""
    within = between = 0
    for label in set(labels):
        own = vectors[labels == label]
        mean = own.mean(axis=0)
        within = within + sum(np.outer(w - mean, w - mean) for w in own) / len(own)
        between = between + np.outer(mean - vectors.mean(axis=0), mean - vectors.mean(axis=0))
    return within, between


def leading_eigenvectors(matrix, count):
    values, axes = scipy.linalg.eig(matrix)
    return axes[:, np.argsort(-values.real)[:count]].real


def then_wccn(axes, vectors, labels):
    """A B, where B B' is the inverse of the within-class covariance after A (Eqs. 6 and 7)."""
    return axes @ np.linalg.cholesky(np.linalg.inv(scatters(vectors @ axes, labels)[0]))


# Scoring


def cosine(a, b):
    return a @ b / np.sqrt((a @ a) * (b @ b))


def svm_scores(targets, background, tests, penalty):
    """Eq. 9, as a sum over support vectors with the kernel of Eq. 10."""
    vectors, labels = np.vstack([targets, background]), [1] * len(targets) + [-1] * len(background)
    gram = np.array([[cosine(a, b) for b in vectors] for a in vectors])
    machine = SVC(C=penalty, kernel="precomputed", class_weight="balanced", tol=1e-8).fit(gram, labels)
    support = list(zip(machine.dual_coef_[0], vectors[machine.support_], strict=True))
    bias, bounds = machine.intercept_[0], penalty * machine.class_weight_[(np.array(labels) + 1) // 2]
    if np.isclose(np.abs(machine.dual_coef_).sum(), bounds.sum()):
        # With every multiplier at its bound, a whole interval of biases is optimal, and rounding picks SVC's.
        outputs = gram @ (bounds * labels)
        bias = -(outputs[: len(targets)].max() + outputs[len(targets) :].min()) / 2
    return np.array([sum(alpha * cosine(test, w) for alpha, w in support) for test in tests]) + bias


def plda_score(enrolment, test, between, within):
    """The log ratio of the joint densities, given one speaker and given two, of centred vectors (n, D) and (D,)."""

    def one_speaker(vectors):
        count = len(vectors)
        covariance = np.kron(np.ones((count, count)), between) + np.kron(np.eye(count), within)
        return stats.multivariate_normal.logpdf(vectors.ravel(), cov=covariance)

    return one_speaker(np.vstack([enrolment, test])) - one_speaker(enrolment) - one_speaker(test[None])
