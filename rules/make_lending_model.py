"""Writes lending_model.onnx: a small network trained on the synthetic lending.csv.

It needs scikit-learn and skl2onnx.
"""

from pathlib import Path

import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

SEED = 0


def main() -> None:
    table = pd.read_csv(Path(__file__).with_name("lending.csv")).dropna(subset="income")
    features = pd.DataFrame(
        {
            "debt_share": (table.debt / table.income).astype("float32"),
            "late": table.late_payments,
            "housing": table.housing,
        }
    )
    encoder = make_column_transformer(
        (StandardScaler(), ["debt_share", "late"]), (OneHotEncoder(), ["housing"])
    )
    network = MLPClassifier((6,), alpha=1, max_iter=2_000, random_state=SEED)
    outcomes = table.repaid.map({"yes": "repaid", "no": "default"})
    model = make_pipeline(encoder, network).fit(features, outcomes)
    exported = to_onnx(model, features, name="lending_model", target_opset=17)
    Path(__file__).with_name("lending_model.onnx").write_bytes(exported.SerializeToString())


if __name__ == "__main__":
    main()
