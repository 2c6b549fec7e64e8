"""Print the gradient-flow table of Maity, Xue, Yurochkin and Sun for their Adult test splits.

Usage: python rules/reproduce_flow.py FOLDER, where FOLDER holds files named adult_SEED.npz.
"""

import sys
from pathlib import Path

import numpy as np

import ncfair


def flows(path: Path) -> dict[str, ncfair.FlowResult]:
    """The test of each of the three models in one file, with the authors' settings."""
    with np.load(path) as file:
        split = dict(file)

    def network(name: str) -> ncfair.Network:
        return ncfair.Network([(split[f"{name}_w{n}"], split[f"{name}_b{n}"]) for n in (1, 2)])

    mixture = ncfair.LogisticMixture(
        split["reduction_coef"], split["reduction_intercept"], split["reduction_weight"]
    )
    models = [("mlp", network("mlp"), 200), ("reduction", mixture, 500)]
    models.append(("sensr", network("sensr"), 200))
    x = split["x"].astype(np.float64)  # so that every processor prints the same digits
    metric = ncfair.SensitiveSubspace(split["directions"])
    return {
        name: ncfair.gradient_flow(model, x, split["y"], metric=metric, steps=steps)
        for name, model, steps in models
    }


def main(arguments: list[str]) -> None:
    paths = sorted(Path(arguments[0]).glob("adult_*.npz")) if len(arguments) == 1 else []
    if not paths:
        sys.exit(__doc__)
    print("| Split | Model | Mean ratio | T | Error ratio | Its lower bound | Verdict |")
    print("|---|---|---|---|---|---|---|")
    for path in paths:
        for name, flow in flows(path).items():
            figures = (flow.mean, flow.statistic, flow.error_ratio, flow.error_statistic)
            cells = [path.stem.removeprefix("adult_"), name, *(f"{x:.4f}" for x in figures)]
            print(f"| {' | '.join(cells)} | {flow.status} |")


if __name__ == "__main__":
    main(sys.argv[1:])
