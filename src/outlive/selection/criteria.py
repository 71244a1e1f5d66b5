"""Information criteria. Smaller is better; they rank candidates and never certify one."""

from math import inf, log


def aic(loglik: float, k: int) -> float:
    """-2 loglik + 2k.

    >>> aic(-286, 2)
    576
    """
    return -2 * loglik + 2 * k


def aicc(loglik: float, k: int, n: float) -> float:
    """AIC + 2k(k + 1) / (n - k - 1), infinite unless n > k + 1."""
    return aic(loglik, k) + 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else inf


def bic(loglik: float, k: int, n: float) -> float:
    """-2 loglik + k log n."""
    return -2 * loglik + k * log(n)
