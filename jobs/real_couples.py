"""Every model on the 1,158 Dutch couples of Dupuy and Galichon (2014), held out.

    python jobs/real_couples.py dupuy_galichon_couples.csv [--out DIR]

The file has one couple a row, and ten traits of the husband (suffix m) and of the wife (v). Each
trait becomes a domain of one question: the person's decile within their own sex. Prints a
Markdown table.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from timing import heading, row, tigermatch

METRICS = {"hit@1": ".1%", "hit@10": ".1%", "mrr": ".3f", "median_rank": ".0f", "auc": ".3f"}


def write_inputs(source: Path, folder: Path) -> list[object]:
    table = pd.read_csv(source, sep=";")
    traits, ids, sides = [name[:-1] for name in table if name.endswith("m")], {}, []
    for sex in "mv":
        ids[sex] = [f"{sex}{k}" for k in table.index]
        shares = table[[trait + sex for trait in traits]].set_axis(traits, axis=1).rank(pct=True)
        sides.append(shares.assign(id=ids[sex], sex=sex))
    pd.concat(sides).to_csv(folder / "people.csv", index=False)
    pd.DataFrame({"a": ids["m"], "b": ids["v"]}).to_csv(folder / "couples.csv", index=False)
    tables = [f'[[question]]\ncolumn = "{t}"\ndomain = "{t}"\nsteps = 10\n' for t in traits]
    rule = '[[rule]]\nkind = "different"\nattribute = "sex"\n'
    (folder / "config.toml").write_text("\n".join(['id = "id"\n', rule, *tables]))
    files = {"--couples": "couples.csv", "--config": "config.toml"}
    return [folder / "people.csv", *(f"{flag}={folder / name}" for flag, name in files.items())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("couples", type=Path)
    parser.add_argument("--out", type=Path, help="keep the results here")
    args, more = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = args.out or Path(scratch, "results")
        inputs = write_inputs(args.couples, Path(scratch))
        seconds = tigermatch("evaluate", *inputs, "--out", out, *more)
        metrics = pd.read_csv(out / "metrics.csv")
    heading("Model", *METRICS)
    for model, rows in metrics.groupby("model", sort=False):
        rows, cells = rows.set_index("metric"), []
        for name, form in METRICS.items():
            value, low, high = rows.loc[name, ["value", "low", "high"]]
            cells.append(f"{value:{form}}" + f" ({low:{form}} to {high:{form}})" * (low < high))
        row(model, *cells)
    print(f"\n{seconds:.0f} s")


if __name__ == "__main__":
    main()
