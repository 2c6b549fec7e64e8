"""The gradient flow: 9,045 people, 200 steps, a 39–50–2 network.

ncfair does the whole test. The peers only take the same Euler steps, in float32: inFairness'
`SenSRAuditor` with plain SGD, no noise and its learning rate times the rows, since it climbs the
mean; and NumPy with analytic gradients in blocks. Memory is the peak that `tracemalloc` sees,
less the result.
"""

import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import ncfair
from benchmarks.harness import Comparison, Skipped, best_time, real_table

PENALTY, STEP_SIZE, STEPS = 50, 0.01, 200
BLOCK = 512


def with_numpy(split: dict) -> np.ndarray:
    w1, b1, w2, b2 = (split[f"mlp_{name}"] for name in ("w1", "b1", "w2", "b2"))
    directions, contrast = split["directions"].astype(np.float32), w2[:, 1] - w2[:, 0]
    backward = np.ascontiguousarray((w1 * contrast).T)
    ends = []
    for start in range(0, len(split["x"]), BLOCK):
        origin, y = split["x"][start : start + BLOCK], split["y"][start : start + BLOCK]
        move = np.zeros_like(origin)
        for _ in range(STEPS):
            hidden = np.maximum((origin + move) @ w1 + b1, 0)
            miss = 1 / (1 + np.exp(b2[0] - b2[1] - hidden @ contrast)) - y
            slopes = (hidden > 0).astype(np.float32) @ backward * miss[:, None]
            move += STEP_SIZE * (slopes - 2 * PENALTY * (move - move @ directions.T @ directions))
        ends.append(origin + move)
    return np.vstack(ends)


def with_infairness(split: dict, layers: list) -> Callable[[], np.ndarray]:
    try:
        import torch
        from inFairness.auditor import SenSRAuditor
        from inFairness.distances import SensitiveSubspaceDistance
    except ImportError as error:
        raise Skipped(f"inFairness needs {error.name}") from error

    parts = []
    for weights, bias in layers:
        linear = torch.nn.Linear(*weights.shape)
        linear.weight.data, linear.bias.data = torch.tensor(weights.T.copy()), torch.tensor(bias)
        parts += [linear, torch.nn.ReLU()]
    network = torch.nn.Sequential(*parts[:-1])
    x, y = torch.tensor(split["x"]), torch.tensor(split["y"]).long()
    distance = SensitiveSubspaceDistance()
    distance.fit(torch.tensor(split["directions"].T).float())
    loss = torch.nn.functional.cross_entropy
    auditor = SenSRAuditor(loss, distance, STEPS, STEP_SIZE * len(x), max_noise=0, min_noise=0)
    penalty = torch.tensor(float(PENALTY))
    return lambda: auditor.generate_worst_case_examples(
        network, x, y, penalty, torch.optim.SGD
    ).numpy()


def run() -> Iterator[Comparison]:
    with np.load(real_table("flow/adult_98539.npz")) as file:
        split = dict(file)
    layers = [(split[f"mlp_w{n}"], split[f"mlp_b{n}"]) for n in (1, 2)]
    model = ncfair.Network(layers)
    flow = partial(
        ncfair.gradient_flow, model, metric=ncfair.SensitiveSubspace(split["directions"])
    )
    ends = flow(split["x"], split["y"]).perturbed
    ours = best_time(partial(flow, split["x"], split["y"]), 9)

    def assert_same_ends(others: np.ndarray) -> None:
        # Rounding decides on which side of a ReLU's kink a few people step.
        assert np.quantile(np.abs(others - ends).max(axis=1), 0.95) < 1e-3

    def beside(name: str, peer: Callable[[], np.ndarray], target: float) -> Comparison:
        assert_same_ends(peer())
        return Comparison(
            "200 steps", ours, name, best_time(peer, 2, warm_up=False), "faster", target
        )

    def megabytes(copies: int) -> float:
        x, y = np.tile(split["x"], (copies, 1)), np.tile(split["y"], copies)
        tracemalloc.start()
        result = flow(x, y, steps=5)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return (peak - result.ratios.nbytes - result.perturbed.nbytes) / 1e6

    yield beside("blocked float32 NumPy", partial(with_numpy, split), 1)
    task = "Working memory, 904,500 people"
    yield Comparison(task, megabytes(100), "90,450 people", megabytes(10), "within", 1.5, "MB")
    peer = beside("inFairness", with_infairness(split, layers), 15)
    yield peer

    yield two_hidden_layers(split)


def two_hidden_layers(split: dict) -> Comparison:
    from sklearn.neural_network import MLPClassifier

    with warnings.catch_warnings(action="ignore"):
        trained = MLPClassifier((50, 50), max_iter=20, random_state=0).fit(split["x"], split["y"])
    layers = list(zip(trained.coefs_, trained.intercepts_, strict=True))
    weights, bias = layers.pop()
    layers.append((np.hstack([weights * 0, weights]), np.append(bias * 0, bias)))
    metric = ncfair.SensitiveSubspace(split["directions"])
    ours = partial(
        ncfair.gradient_flow, ncfair.Network(layers), split["x"], split["y"], metric=metric
    )
    peer = with_infairness(split, layers)
    assert np.quantile(np.abs(peer() - ours().perturbed).max(axis=1), 0.9) < 1e-2
    task = "200 steps, a 39–50–50–2 network"
    return Comparison(task, best_time(ours), "inFairness", best_time(peer, 3), "faster", 5)
