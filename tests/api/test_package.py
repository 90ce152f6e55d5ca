"""These tests check what `import plantgate` offers, and what it loads."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import plantgate


def test_importing_the_package_loads_no_library():
    code = "import sys; before = set(sys.modules); import plantgate; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"plantgate"}


@pytest.mark.parametrize("name", plantgate.__all__)
def test_each_public_name_is_documented(name):
    assert getattr(plantgate, name).__doc__


def test_type_checkers_see_the_names_that_programs_do():
    nodes = ast.walk(ast.parse(Path(plantgate.__file__).read_text()))
    exported = [alias.asname for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names]
    assert sorted(filter(None, exported)) == dir(plantgate)


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(plantgate, "backtests")


def test_the_exporter_names_the_extra_that_it_lacks():
    code = "import sys, exporter; sys.modules['onnx'] = None; exporter.wrap"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "exporter.wrap needs onnx. Install plantgate with its extra `export`." in error
