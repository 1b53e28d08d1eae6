"""Time each command and public function on generated data, against a peer or the engine alone.

Spark has a benchmark of its own. A ratio above 1 means that mlpcore's call takes longer than the comparison.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

from ..timing import best_time, describe_machine, format_seconds, format_table
from . import arrays, files, pictures, tabular

# Each group's cases, and its small and large sizes.
GROUPS = {
    "training": (arrays.training, "rows", 170, 230_000),
    "prediction": (arrays.prediction, "rows", 17, 230_000),
    "sklearn": (arrays.estimators, "rows", 170, 230_000),
    "files": (files.networks, "units wide", 19, 1900),
    "images": (pictures.images, "images", 70, 130_000),
    "photos": (pictures.photos, "pixels wide", 45, 4100),
    "tables": (tabular.tables, "rows", 170, 230_000),
    "understanding": (tabular.understanding, "rows", 170, 23_000),
    "quotes": (tabular.quotes, "days", 170, 31_000),
}
WORST = 8


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("-g", "--groups", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    parser.add_argument("-k", metavar="TEXT", default="", help="only the calls whose names contain this")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # a few epochs do not converge
    header, gaps = ["Call", "Size", "Time", "Against", "Its time", "Ratio"], []
    print(f"{describe_machine()}.")
    for group in options.groups:
        cases, unit, *sizes = GROUPS[group]
        rows = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                for case in cases(size, Path(folder)):
                    if options.k in case.name:
                        ours, theirs = (
                            best_time(run, repeats=2, budget=0.05, give_up=1)
                            for run in (case.run, case.baseline)
                        )
                        cells = [
                            format_seconds(ours),
                            case.against,
                            format_seconds(theirs),
                            f"{ours / theirs:.2f}",
                        ]
                        rows.append([case.name, f"{size:,} {unit}", *cells])
                        gaps.append((ours / theirs * (ours - theirs > 0.01), rows[-1]))
        print(f"\n### {group}\n\n{format_table(header, rows)}", flush=True)
    worst = [row for gap, row in sorted(gaps, reverse=True)[:WORST] if gap]
    print(f"\n### The widest ratios that cost 10 ms or more\n\n{format_table(header, worst)}")


if __name__ == "__main__":
    main()
