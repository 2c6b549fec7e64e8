"""ONNX files as they really come: damaged, unsuitable, or with their weights beside them."""

import pickle

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from sklearn import linear_model

import ncfair
from ncfair.errors import ModelError
from ncfair.ir.nodes import Feature, ModelOptions
from ncfair.ir.types import REAL
from ncfair.models.loading import load_model
from ncfair.models.structure import Untranslatable
from tests.models import zoo

PAIR = [Feature("a", REAL), Feature("b", REAL)]
WEIGHTS = np.array([[1, -1], [2, 0.5]], np.float32)


def graph_of(nodes, weights=(), shape=(None, 2)):
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    tensors = [numpy_helper.from_array(array, name) for name, array in weights]
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(nodes, "test", [x], [y], tensors)
    return helper.make_model(graph, opset_imports=versions, ir_version=8)


def linear(**options):
    return graph_of(
        [helper.make_node("Gemm", ["x", "w"], ["y"], transB=1)], [("w", WEIGHTS)], **options
    )


def bound(model, path):
    path.write_bytes(model.SerializeToString())
    return load_model(path).bind(PAIR, by_name=False, options=ModelOptions())


def test_two_outputs_without_a_softmax_are_logits(tmp_path):
    model = bound(linear(), tmp_path / "m.onnx")
    expected = 1 / (1 + np.exp(-(1 * 0.5 + 1.5 * -1)))
    features = [np.array([0.5]), np.array([-1.0])]
    assert model.predict(features) == pytest.approx([expected])
    assert model.structure().predict(features) == pytest.approx([expected])


def stump(mode):
    """1 where the test of the second feature against 2 is true, else 5."""
    node = helper.make_node(
        "TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=1,
        nodes_treeids=[0, 0, 0], nodes_nodeids=[0, 1, 2], nodes_featureids=[1, 0, 0],
        nodes_modes=[mode, "LEAF", "LEAF"], nodes_values=[2.0, 0.0, 0.0],
        nodes_truenodeids=[2, 0, 0], nodes_falsenodeids=[1, 0, 0],
        target_treeids=[0, 0], target_nodeids=[2, 1], target_ids=[0, 0], target_weights=[1.0, 5.0],
    )  # fmt: skip
    return graph_of([node])


@pytest.mark.parametrize(("mode", "at_two"), [("BRANCH_EQ", 1), ("BRANCH_NEQ", 5)])
def test_trees_that_test_for_equality(mode, at_two, tmp_path):
    (tmp_path / "m.onnx").write_bytes(stump(mode).SerializeToString())
    claims = f"prove (b == 2) == (abs(risk - {at_two}) < 0.1)\nprove risk != {at_two}"
    text = f"input a: int\ninput b: int\nlet risk = model(a, b)\n{claims}"
    *_, exactly, never = ncfair.compile(text, models={"risk": tmp_path / "m.onnx"}).verify().checks
    assert (exactly.status, never.status, never.counterexamples[0][0]["b"]) == ("pass", "fail", 2)


@pytest.mark.parametrize("mode", ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT"])
def test_every_inequality_of_a_tree(mode, tmp_path):
    model = bound(stump(mode), tmp_path / "m.onnx")
    features = [np.zeros(5), np.array([1.9, 2 - 1e-9, 2, 2 + 1e-9, 2.1])]
    assert model.structure().predict(features).tolist() == model.predict(features).tolist()


def test_an_operator_without_a_translation_still_runs(tmp_path):
    nodes = [helper.make_node("Cos", ["x"], ["z"]), helper.make_node("MatMul", ["z", "w"], ["y"])]
    model = bound(graph_of(nodes, [("w", WEIGHTS[:, :1])]), tmp_path / "m.onnx")
    assert model.predict([np.zeros(1)] * 2).tolist() == [3]
    with pytest.raises(Untranslatable, match="the operator Cos"):
        model.structure()


def test_a_truncated_file(rules, tmp_path):
    content, path = (rules / "lending_model.onnx").read_bytes(), tmp_path / "m.onnx"
    for size in range(0, len(content) - 50, 37):
        path.write_bytes(content[:size])
        with pytest.raises(ModelError, match=r"m\.onnx"):
            load_model(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: pickle.dumps({}), "is a pickle"),
        (lambda: b"a,b\n1,2\n", "not an ONNX model"),
        (lambda: linear(shape=(None, 2, 2)).SerializeToString(), "not a table"),
        (lambda: linear(shape=(8, 2)).SerializeToString(), "fixed number of rows"),
        (
            lambda: graph_of([helper.make_node("Unheard", ["x"], ["y"])]).SerializeToString(),
            "Unheard",
        ),
    ],
)
def test_unsuitable_files(content, message, tmp_path):
    (tmp_path / "m.onnx").write_bytes(content())
    with pytest.raises(ModelError, match=message):
        load_model(tmp_path / "m.onnx")


def test_an_export_for_one_row_at_a_time(tmp_path):
    features = [np.array([0.5, 2, 3]), np.array([-1.0, 0, 1])]
    one_by_one = bound(linear(shape=(1, 2)), tmp_path / "m.onnx").predict(features)
    assert one_by_one == pytest.approx(bound(linear(), tmp_path / "m.onnx").predict(features))


def test_no_file(tmp_path):
    for path in (tmp_path / "absent.onnx", tmp_path):
        with pytest.raises(ModelError, match="cannot read the model"):
            load_model(path)


def test_a_classifier_without_probabilities(tmp_path):
    estimator = zoo.fit(linear_model.RidgeClassifier(), zoo.targets(2))
    with pytest.raises(ModelError, match="no probability for each class"):
        zoo.bind(zoo.export(estimator, tmp_path / "m.onnx")).predict(zoo.columns(zoo.people()))


def with_weights_at(location):
    model = linear()
    (tensor,) = model.graph.initializer
    onnx.external_data_helper.set_external_data(tensor, location)
    tensor.ClearField("raw_data")
    return model


def test_weights_beside_the_file_are_read_and_hashed(tmp_path):
    (tmp_path / "weights").write_bytes(WEIGHTS.tobytes())
    model = bound(with_weights_at("weights"), tmp_path / "m.onnx")
    assert model == bound(linear(), tmp_path / "whole.onnx")
    before = load_model(tmp_path / "m.onnx").sha256
    (tmp_path / "weights").write_bytes((2 * WEIGHTS).tobytes())
    assert load_model(tmp_path / "m.onnx").sha256 != before


def test_weights_anywhere_else_are_not(tmp_path, monkeypatch):
    (tmp_path / "weights").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "link").symlink_to(tmp_path / "weights")
    monkeypatch.chdir(tmp_path)
    in_a_node = graph_of(
        [
            helper.make_node(
                "Constant", [], ["w"], value=with_weights_at("weights").graph.initializer[0]
            ),
            *linear().graph.node,
        ]
    )
    locations = ("../weights", str(tmp_path / "weights"), "weights", "link")
    for model in (*map(with_weights_at, locations), in_a_node):
        with pytest.raises(ModelError, match="cannot use the model"):
            bound(model, tmp_path / "inner" / "m.onnx")
