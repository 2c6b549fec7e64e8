import tomllib

from tests.conftest import ROOT


def test_a_wheel_gets_every_package():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    folders = (path.parent.relative_to(ROOT) for path in (ROOT / "ncfair").rglob("__init__.py"))
    assert {".".join(x.parts) for x in folders} <= set(settings["tool"]["setuptools"]["packages"])
