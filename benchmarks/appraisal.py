"""Time the stored example plans through the command, as whole processes, and print a Markdown table."""

import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from plans import EXAMPLE, plan_in

TRANSITIONS = """
[scenarios."State transition".transitions]
clock = "reset"
progression.wane = { start = 5, end = 10 }
"""
DOCUMENTS = ["--report", "report.html", "--workbook", "model.xlsx"]
JOBS = {
    "the table": (EXAMPLE, []),
    "and the workbook": (EXAMPLE, DOCUMENTS[2:]),
    "and the report, without its bootstraps": (EXAMPLE, [*DOCUMENTS, "--resamples", "0"]),
    "and with them": (EXAMPLE, DOCUMENTS),
    "the table, with a state-transition scenario": (EXAMPLE + TRANSITIONS, []),
}

if __name__ == "__main__":
    print("| `outlive run` | seconds |\n|---|--:|")
    for name, (text, options) in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            command, start = (
                [sys.executable, "-m", "outlive", "run", plan_in(Path(folder), text)],
                perf_counter(),
            )
            subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)
            print(f"| {name} | {perf_counter() - start:.1f} |", flush=True)
