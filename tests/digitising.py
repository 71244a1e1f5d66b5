"""Simulated trials, and their Kaplan–Meier curves digitised in the ways that people do it."""

import numpy as np

FOLLOW_UP = 48.0
CENSORING = ("staggered", "late", "dropout", "fixed", "two cohorts")


def trial(rng, size, censoring):
    """Times and events of one arm, with a Weibull lifetime and perhaps a cured share."""
    life = rng.uniform(15, 50) * rng.weibull(rng.uniform(0.8, 1.5), size)
    life[rng.random(size) < rng.choice([0, 0.3])] = np.inf
    lost = {
        "staggered": rng.uniform(rng.uniform(0, 0.4), 1, size),
        "late": np.minimum(rng.uniform(0.6, 1, size), rng.exponential(6, size)),
        "dropout": np.minimum(rng.exponential(0.6, size), 1),
        "fixed": np.ones(size),
        "two cohorts": np.where(
            rng.random(size) < 0.6, rng.uniform(0.35, 0.45, size), rng.uniform(0.9, 1, size)
        ),
    }[censoring] * FOLLOW_UP
    return np.minimum(life, lost), life <= lost


def survival_at(times, time, event):
    """Kaplan–Meier from its definition."""
    steps, deaths = np.unique(time[event == 1], return_counts=True)
    values = np.cumprod(1 - deaths / (time >= steps[:, None]).sum(axis=1))
    return np.append(1, values)[np.searchsorted(steps, times, side="right")]


def digitise(time, event, grid):
    """Points on both corners of each step, on its lower corner, or on a grid of so many times."""
    steps = np.unique(time[event == 1])
    if grid == "corners":
        heights = np.append(1, survival_at(steps, time, event)).repeat(2)
        return np.column_stack([np.r_[0, steps.repeat(2), time.max()], heights])
    times = np.r_[0, steps, time.max()] if grid == "steps" else np.linspace(0, time.max(), grid)
    return np.column_stack([times, survival_at(times, time, event)])


def click(rng, time, event, grid, noise):
    """Clicks that are out by `noise` of each axis, with a few more along the flat tail."""
    points = digitise(time, event, grid)
    tail = np.linspace(time[event].max(), time.max(), 8)[1:-1]
    if isinstance(grid, str) and np.ptp(tail) > FOLLOW_UP / 20:
        points = np.r_[points, np.column_stack([tail, survival_at(tail, time, event)])]
    points[1:] += rng.normal(0, [noise * FOLLOW_UP * isinstance(grid, str), noise], (len(points) - 1, 2))
    return points


def trace(time, event, pixels):
    """Every third pixel along the line, risers too, in a figure of so many pixels each way."""
    corners = digitise(time, event, "corners") * [pixels / FOLLOW_UP, pixels]
    distance = np.append(0, abs(np.diff(corners, axis=0)).sum(axis=1).cumsum())
    along = np.append(np.arange(0, distance[-1], 3), distance[-1])
    points = np.column_stack([np.interp(along, distance, axis) for axis in corners.T])
    return points.round() / [pixels / FOLLOW_UP, pixels]


def risk_table(time, spacing, until=np.inf):
    times = np.arange(0, time.max() + spacing, spacing)
    times = times[times <= until]
    return np.column_stack([times, (time >= times[:, None]).sum(axis=1)])
