"""Effective draws a second from Stan and from outlive, for a Weibull regression on bc.

    micromamba create -n stan -c conda-forge cmdstan
    micromamba run -n stan "$(which python)" benchmarks/stan.py

Each runs on one core and gives 4,000 draws, and the fastest of the repeats counts. Stan's time is what its
four chains report, so it leaves out compiling and starting up. outlive's is the whole call, criteria
included, after a first call has loaded the libraries.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import outlive as ol

FORMULA = "Surv(recyrs, censrec) ~ group"
NAMES = ["log shape", "log scale", "Medium", "Poor"]


def compiled(folder):
    """The Stan program, built once in the folder."""
    if "CMDSTAN" not in os.environ:
        sys.exit(f"CMDSTAN is not set.\n\n{__doc__}")
    shutil.copy2(Path(__file__).with_name("weibull.stan"), folder)
    program = folder / "weibull"
    subprocess.run(["make", "-C", os.environ["CMDSTAN"], program], check=True, stdout=subprocess.DEVNULL)
    return program


def stan_data(bc):
    design = np.column_stack([np.ones(len(bc)), bc["group"] == "Medium", bc["group"] == "Poor"])
    event, time = bc["censrec"].to_numpy() == 1, bc["recyrs"].to_numpy()
    data = {"events": int(event.sum()), "censored": int((~event).sum()), "columns": design.shape[1]}
    for name, rows in (("event", event), ("censored", ~event)):
        data |= {f"{name}_time": time[rows].tolist(), f"{name}_design": design[rows].tolist()}
    return data


def run_stan(program, bc, seed):
    """Draws, the least effective sample size, and the seconds with and without warm-up."""
    data, output = program.with_name("data.json"), program.with_name("draws.csv")
    data.write_text(json.dumps(stan_data(bc)))
    chains, seconds = [], np.zeros(2)
    for chain in range(1, 5):
        options = f"sample id={chain} random seed={seed}".split()
        command = [program, *options, "data", f"file={data}", "output", f"file={output}"]
        subprocess.run(command, check=True, capture_output=True)
        chains.append(pd.read_csv(output, comment="#")[["log_shape", "beta.1", "beta.2", "beta.3"]])
        text = output.read_text()
        seconds += [
            float(re.search(rf"([\d.]+) seconds \({part}\)", text)[1]) for part in ("Total", "Sampling")
        ]
    draws = np.array(chains)
    return draws.reshape(-1, 4), array_stats.ess(draws, chain_axis=0, draw_axis=1).min(), *seconds


def run_outlive(bc, seed):
    """Draws, their effective sample size, and the seconds."""
    began = perf_counter()
    fit = ol.fit(FORMULA, bc, "weibull", method="bayes", seed=seed)
    seconds = perf_counter() - began
    return fit.estimate.posterior.draws, fit.diagnostics["ess"], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--build", type=Path, help="a folder in which to keep the compiled program")
    options, bc = parser.parse_args(), ol.dataset("bc")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.build or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        program = compiled(folder)
        stan = [run_stan(program, bc, seed) for seed in range(options.repeats)]
    ours = [run_outlive(bc, seed) for seed in range(options.repeats + 1)][1:]
    runs = {
        "Stan": [run[:3] for run in stan],
        "Stan, warm-up not counted": [(*run[:2], run[3]) for run in stan],
        "outlive": ours,
    }
    best = {name: max(each, key=lambda run: run[1] / run[2]) for name, each in runs.items()}
    print(f"| sampler | seconds | effective draws | a second | against Stan | {' | '.join(NAMES)} |")
    print("|---" + "|---:" * 8 + "|")
    for name, (_, ess, seconds) in best.items():
        draws = np.vstack([run[0] for run in runs[name]])
        moments = " | ".join(f"{column.mean():.3f} ({column.std():.3f})" for column in draws.T)
        ratio = ess / seconds * best["Stan"][2] / best["Stan"][1]
        print(f"| {name} | {seconds:.3f} | {ess:,.0f} | {ess / seconds:,.0f} | {ratio:.1f}× | {moments} |")


if __name__ == "__main__":
    main()
