"""All of appendix D of Alam's paper, on an export in its format or on a synthetic one.

    python jobs/reproduce_paper.py OUT [EXPORT QUESTIONS COUPLES] [--quick]

OUT gets a folder for each step. The paper's rules apply (configs/paper.toml). Where the appendix
scores a trained model on its own training couples, this cross-validates the learner.
"""

import argparse
from pathlib import Path

from timing import heading, row, tigermatch

PAPER = Path(__file__).parents[1] / "configs" / "paper.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("files", type=Path, nargs="*", help="export, questions.json and couples")
    parser.add_argument("--quick", action="store_true", help="a search of 16 by 10")
    args = parser.parse_args()
    if len(args.files) not in (0, 3):
        parser.error("give the export, the questions and the couples, or none of them")
    made = args.out / "synthetic"
    if not args.files:
        tigermatch("synth", "cohort", "-n", 400, "--couples", 0.8, "--out", made)
    usual = [made / name for name in ("export.csv", "questions.json", "couples.csv")]
    export, questions, couples = args.files or usual
    known = ["--couples", couples]
    search = ["--population", 16, "--generations", 10] if args.quick else []
    solvers = ["greedy", "max-weight", "roommates:directional"]
    steps = {
        "check": ["check"],
        "pam-scores": ["recommend", "--model", "pam", "-k", 100],
        "tensors": ["tensors"],
        "soft-gated": ["train", *known, "--model", "soft-gated"],
        "evolutionary": ["train", *known, "--model", "evolutionary", *search],
        "merged": ["match", "--model", "merged", "--preferences", "tiers"],
        "evaluation": ["evaluate", *known, *search, *(f"--solver={name}" for name in solvers)],
    }
    inputs = [export, "--questions", questions, "--config", PAPER]
    heading("Step", "Seconds")
    for name, command in steps.items():
        seconds = tigermatch(*command, *inputs, "--out", args.out / name)
        row(name, f"{seconds:.1f}")
    print(f"\nThe report is {args.out / 'evaluation' / 'evaluation.html'}")


if __name__ == "__main__":
    main()
