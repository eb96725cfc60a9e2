"""The exponential map and the wrapped normal density, as functions of d × d Gram matrices.

Gradients are written in terms of the eigenvalues' divided differences, never the eigenvectors'
derivatives, so they stay right at ties.
"""

import math

import numpy as np

from bayesgrass.kernels.jit import kernel


@kernel
def _eigh(matrix: np.ndarray, work: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> None:
    """Jacobi's method, largest eigenvalue first. Unlike LAPACK it passes NaN through."""
    d = len(matrix)
    for i in range(d):
        for j in range(d):
            work[i, j] = 0.5 * (matrix[i, j] + matrix[j, i])
            vectors[i, j] = i == j
    for _ in range(30):
        turned = False
        for i in range(d):
            for j in range(i):
                if abs(work[i, j]) <= 1e-17 * (abs(work[i, i]) + abs(work[j, j])):
                    continue
                turned = True
                ratio = 0.5 * (work[j, j] - work[i, i]) / work[i, j]
                t = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(1 + ratio * ratio))
                c = 1 / math.sqrt(1 + t * t)
                s = t * c
                work[i, i] -= t * work[i, j]
                work[j, j] += t * work[i, j]
                work[i, j] = work[j, i] = 0.0
                for k in range(d):
                    x, y = vectors[k, i], vectors[k, j]
                    vectors[k, i], vectors[k, j] = c * x - s * y, s * x + c * y
                    if k != i and k != j:
                        x, y = work[k, i], work[k, j]
                        work[k, i] = work[i, k] = c * x - s * y
                        work[k, j] = work[j, k] = s * x + c * y
        if not turned:
            break
    for i in range(d):
        values[i] = 0.0 if work[i, i] < 0 else work[i, i]
        for j in range(i, 0, -1):
            if values[j] > values[j - 1]:
                values[j], values[j - 1] = values[j - 1], values[j]
                for k in range(d):
                    vectors[k, j], vectors[k, j - 1] = vectors[k, j - 1], vectors[k, j]


@kernel
def _sinc(t: float) -> float:
    return 1.0 if t == 0 else math.sin(t) / t


@kernel
def _log_stretch_slope(t: float) -> float:
    """The derivative of log|t / sin t|."""
    if abs(t) < 0.03:
        return t * (1 / 3 + t * t * (1 / 45 + t * t * 2 / 945))
    return 1 / t - 1 / math.tan(t)


@kernel
def cos_sinc(grams: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The matrix functions cos √G and sinc √G, and the eigenvalues and eigenvectors of G."""
    count, d, _ = grams.shape
    cosines, sincs = np.zeros((count, d, d)), np.zeros((count, d, d))
    values, vectors, work = np.empty((count, d)), np.empty((count, d, d)), np.empty((d, d))
    for n in range(count):
        _eigh(grams[n], work, values[n], vectors[n])
        for k in range(d):
            root = math.sqrt(values[n, k])
            cosine, sinc = math.cos(root), _sinc(root)
            for i in range(d):
                for j in range(d):
                    outer = vectors[n, i, k] * vectors[n, j, k]
                    cosines[n, i, j] += cosine * outer
                    sincs[n, i, j] += sinc * outer
    return cosines, sincs, values, vectors


@kernel
def cos_sinc_gradient(
    values: np.ndarray, vectors: np.ndarray, of_cosines: np.ndarray, of_sincs: np.ndarray
) -> tuple[np.ndarray]:
    """Pull gradients in cos √G and sinc √G back to G (Daleckii and Krein's formula)."""
    count, d = values.shape
    gradients, first, second = np.zeros((count, d, d)), np.empty(d), np.empty(d)
    for n in range(count):
        V = vectors[n]
        for a in range(d):
            for j in range(d):
                first[j] = second[j] = 0.0
                for i in range(d):
                    first[j] += V[i, a] * of_cosines[n, i, j]
                    second[j] += V[i, a] * of_sincs[n, i, j]
            for b in range(d):
                x, y = math.sqrt(values[n, a]), math.sqrt(values[n, b])
                cosine_slope = -0.5 * _sinc(0.5 * (x + y)) * _sinc(0.5 * (x - y))
                gap, middle = values[n, a] - values[n, b], 0.5 * (values[n, a] + values[n, b])
                if abs(gap) > 1e-4:
                    sinc_slope = (_sinc(x) - _sinc(y)) / gap
                elif middle < 1e-4:
                    sinc_slope = middle / 60 - 1 / 6
                else:
                    root = math.sqrt(middle)
                    sinc_slope = 0.5 * (math.cos(root) - _sinc(root)) / middle
                weight = 0.0
                for j in range(d):
                    weight += (cosine_slope * first[j] + sinc_slope * second[j]) * V[j, b]
                for i in range(d):
                    for j in range(d):
                        gradients[n, i, j] += weight * V[i, a] * V[j, b]
    return (gradients,)


@kernel
def _turns(sheet: int) -> int:
    """The multiples of π to add to an angle, in order of the result's size: 0, −1, 1, −2, …"""
    return -(sheet + 1) // 2 if sheet % 2 else sheet // 2


@kernel
def _sum_sheets(
    angles: np.ndarray, power: float, sigma: float, sheets: int, slopes: np.ndarray
) -> float:
    """The log of the wrapped sum. ``slopes`` gets its derivatives in the angles, then in σ."""
    r = len(angles)
    # log|t / sin t| and its slope at t + mπ, where t is θᵢ + θⱼ above the diagonal, θᵢ on it and
    # θᵢ − θⱼ below. Negative m index from the end.
    widest = sheets - sheets % 2
    table = np.empty((r, r, 2 * widest + 1, 2))
    for i in range(r):
        for j in range(r):
            base = angles[i] + (angles[j] if i < j else -angles[j] if i > j else 0.0)
            sine = max(abs(math.sin(base)), 1e-16)
            for m in range(-widest, widest + 1):
                t = base + m * math.pi
                table[i, j, m, 0] = math.log(abs(t) / sine if m else 1 / _sinc(t))
                table[i, j, m, 1] = _log_stretch_slope(t)

    turns = np.zeros(r, np.int64)
    top, total = -np.inf, 0.0
    for i in range(r + 1):
        slopes[i] = 0.0
    for index in range(sheets**r):
        rest, squares, term = index, 0.0, 0.0
        for i in range(r):
            k = turns[i] = _turns(rest % sheets)
            rest //= sheets
            squares += (angles[i] + k * math.pi) ** 2
            term += power * table[i, i, k, 0]
            for j in range(i):
                term += table[j, i, k + turns[j], 0] + table[i, j, k - turns[j], 0]
        term -= 0.5 * squares / sigma**2
        if term < top - 45:
            continue
        if term > top:
            shrink, top = math.exp(top - term), term
            total *= shrink
            for i in range(r + 1):
                slopes[i] *= shrink
        weight = math.exp(term - top)
        total += weight
        slopes[r] += weight * squares / sigma**3
        for i in range(r):
            k = turns[i]
            slopes[i] += weight * (power * table[i, i, k, 1] - (angles[i] + k * math.pi) / sigma**2)
            for j in range(i):
                plus, minus = table[j, i, k + turns[j], 1], table[i, j, k - turns[j], 1]
                slopes[i] += weight * (plus + minus)
                slopes[j] += weight * (plus - minus)
    for i in range(r + 1):
        slopes[i] /= total
    return top + math.log(total)


@kernel
def wrapped_sum(
    grams: np.ndarray, sigmas: np.ndarray, settings: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """log Σₖ exp(−‖φ‖²/2σ²) / (the exponential map's Jacobian at φ = θ + kπ), with its gradients.

    The eigenvalues of each Gram matrix are sin²θ. ``settings`` holds p, the σ up to which one
    value of each kᵢ is enough, and the most values to take. A σ that needs more gets k = 0 alone.
    """
    count, d, _ = grams.shape
    p = int(settings[0])
    r = min(d, p - d)
    sums, of_grams, of_sigmas = np.empty(count), np.zeros((count, d, d)), np.empty(count)
    work, values, vectors = np.empty((d, d)), np.empty(d), np.empty((d, d))
    angles, slopes = np.empty(r), np.empty(r + 1)
    for n in range(count):
        _eigh(grams[n], work, values, vectors)
        for i in range(r):
            angles[i] = math.asin(math.sqrt(1.0 if values[i] > 1 else values[i] + 1e-40))
        needed = np.ceil(sigmas[n] / settings[1])
        sheets = int(needed) if 1 <= needed <= settings[2] else 1
        sums[n] = _sum_sheets(angles, float(abs(p - 2 * d)), sigmas[n], sheets, slopes)
        of_sigmas[n] = slopes[r]
        for k in range(r):
            # At a right angle the density is the same to either side.
            slope = 0.0 if values[k] > 1 - 1e-14 else slopes[k] / math.sin(2 * angles[k])
            for i in range(d):
                for j in range(d):
                    of_grams[n, i, j] += slope * vectors[i, k] * vectors[j, k]
    return sums, of_grams, of_sigmas


@kernel
def unwrap_angles(
    angles: np.ndarray, power: float, sigmas: np.ndarray, sheets: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """Draw φ = θ + kπ given θ, by Gibbs sweeps over k. ``uniforms`` is (count, sweeps, r)."""
    count, sweeps, r = uniforms.shape
    unwrapped = angles.copy()
    for n in range(count):
        weights, phi = np.empty(sheets[n]), unwrapped[n]
        for step in range(sweeps * r if sheets[n] > 1 else 0):
            i = step % r
            if angles[n, i] < 1e-6:  # It has no direction to go further in.
                continue
            top, total = -np.inf, 0.0
            for sheet in range(sheets[n]):
                t = angles[n, i] + _turns(sheet) * math.pi
                weight = power * math.log(abs(t)) - 0.5 * (t / sigmas[n]) ** 2
                for j in range(r):
                    if j != i:
                        weight += math.log(abs(t * t - phi[j] * phi[j]) + 1e-300)
                weights[sheet], top = weight, max(top, weight)
            for sheet in range(sheets[n]):
                total += math.exp(weights[sheet] - top)
                weights[sheet] = total
            sheet = 0
            while weights[sheet] < total * uniforms[n, step // r, i]:
                sheet += 1
            phi[i] = angles[n, i] + _turns(sheet) * math.pi
    return unwrapped
