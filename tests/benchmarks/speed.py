"""Smallest bulk ESS per second: berm beside Bambi/PyMC with nutpie and, if R has it, brms. See docs/speed.md."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import CASES, FAMILY_CASES

HERE = Path(__file__).parent


def run(command, job):
    """One fit in a fresh process, whose last line of output is its result."""
    start = time.perf_counter()
    done = subprocess.run([*command, job], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    result = json.loads(done.stdout.splitlines()[-1])
    return result | {"script": time.perf_counter() - start, "rate": result["ess"] / result["fit"]}


def has_brms():
    return (
        shutil.which("Rscript")
        and not subprocess.run(["Rscript", "-e", "library(brms)"], capture_output=True).returncode
    )


def measure(name, tools, options, folder):
    case = CASES[name]
    data = options.data / case.file if options.data and case.file else folder / "data.csv"
    if data.parent == folder:
        case.simulate().to_csv(data, index=False)
    results = {}
    for tool, command in tools.items():
        runs = []
        # Python tools get a first run that fills their disk caches. brms compiles anew in every process.
        for seed in [1] if tool == "brms" else range(options.repeats + 1):
            job = {key: getattr(case, key) for key in ("formula", "family", "sdif", "priors")}
            runs.append(run(command, json.dumps(job | {"data": str(data), "seed": seed})))
            if not runs[0]["ess"]:  # the tool lacks this family
                break
        runs = runs[1:] or runs
        if runs[0]["ess"]:
            results[tool] = {key: statistics.median(one[key] for one in runs) for key in runs[0]}
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default those not of a family")
    parser.add_argument("--families", action="store_true", help="one model of each family")
    parser.add_argument("--data", type=Path, help="a folder of real tables to use in place of simulated ones")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-brms", action="store_true")
    options = parser.parse_args()
    tools = {tool: [sys.executable, HERE / f"fit_{tool}.py"] for tool in ("berm", "bambi")}
    if not options.no_brms and has_brms():
        tools["brms"] = ["Rscript", HERE / "fit_brms.R"]
    print(
        "| Model | berm | Bambi | brms | Ratio | Against sampling alone | Whole script, berm / peer |\n"
        + "|---" * 7
        + "|"
    )
    for name in options.cases or [name for name in CASES if (name in FAMILY_CASES) == options.families]:
        with tempfile.TemporaryDirectory() as folder:
            results = measure(name, tools, options, Path(folder))
        cells = [
            f"{r['fit']:.3g} s / {r['ess']:.0f}" if (r := results.get(t)) else "" for t in ("berm", "bambi", "brms")
        ]
        ours = results.pop("berm")
        if peer := max(results.values(), key=lambda result: result["rate"], default=None):
            sampling = max(result["ess"] / result["sampling"] for result in results.values())
            cells += [f"{ours['rate'] / peer['rate']:.1f}×", f"{ours['rate'] / sampling:.1f}×"]
            cells.append(f"{ours['script']:.2f} s / {peer['script']:.1f} s")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
