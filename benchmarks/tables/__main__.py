"""`fit` on tables: the race against CatBoost, generated tables, files as they come, and growth with the rows.

    MLPCORE_TEST_DATA=FOLDER python -m benchmarks.tables [suite] [generated] [files] [scale]

The race needs catboost and lightgbm. The peers take half an hour, so their results are kept between runs.
"""

import argparse
import os
import tempfile
import warnings
from fnmatch import fnmatch
from pathlib import Path

from ..timing import describe_machine
from . import files, generated, race, scale, suite

PARTS = ("suite", "generated", "files", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}; default: all")
    add("--efforts", nargs="+", choices=race.EFFORTS, default=race.EFFORTS, help="default: all")
    add("--tables", nargs="+", default=["*"], metavar="NAME", help="of the suite; default: all")
    add("--keep", type=Path, default=Path("build/tables.json"), help="where the peers' results are kept")
    options = parser.parse_args()
    if {"suite", "files"} & set(options.parts) and "MLPCORE_TEST_DATA" not in os.environ:
        parser.error("set MLPCORE_TEST_DATA to the folder that holds suite/ and tables/")
    warnings.simplefilter("ignore")
    print(describe_machine())
    if "suite" in options.parts:
        tasks = [task for task in suite.tasks() if any(fnmatch(task.name, name) for name in options.tables)]
        options.keep.parent.mkdir(exist_ok=True)
        print(race.report(race.run(tasks, options.efforts, options.keep), options.efforts))
    if "generated" in options.parts:
        print(generated.report())
    with tempfile.TemporaryDirectory() as folder:
        for name, part in (("files", files), ("scale", scale)):
            if name in options.parts:
                print(part.report(Path(folder)))


if __name__ == "__main__":
    main()
