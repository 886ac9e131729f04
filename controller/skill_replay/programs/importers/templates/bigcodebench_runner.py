"""Runs the program and then its tests in one module and an empty folder, as BigCodeBench's harness does."""

import os
import sys
import tempfile
import types
import unittest
from pathlib import Path

sources = {name: Path(name).read_bytes() for name in ("opening.py", "program.py", "tests.py")}
sources = {str(Path(name).resolve()): source for name, source in sources.items()}
del sys.path[0]
os.chdir(tempfile.mkdtemp())
sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115

module = sys.modules["__test__"] = types.ModuleType("__test__")
vars(module).update(__file__="__test__.py", sys=sys, os=os, environ=os.environ)
for name, source in sources.items():
    exec(compile(source, name, "exec"), vars(module))
suite = unittest.TestLoader().loadTestsFromTestCase(module.TestCases)
sys.exit(not unittest.TextTestRunner(failfast=True, warnings="ignore").run(suite).wasSuccessful())
