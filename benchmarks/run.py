"""Print every benchmark, each measured beside its peer, as a Markdown table."""

import argparse
import importlib
import math

NAMES = (
    "kernel",
    "against_smc",
    "against_nuts",
    "cores",
    "rows",
    "fits",
    "many_rows",
    "start_up",
    "lad_point",
    "geometry",
    "edewp",
    "scale",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; by default all")
    names = parser.parse_args().names or NAMES
    if unknown := sorted(set(names) - set(NAMES)):
        parser.error(f"there is no benchmark {unknown[0]}")
    print("| Measure | Ours | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for name in names:
        for result in importlib.import_module(name).measure():
            ratio = "" if math.isnan(result["ratio"]) else f"{result['ratio']:.2f}"
            cells = result["measure"], result["ours"], result["peer"], ratio, result["target"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
