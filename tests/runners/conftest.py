"""The second tier has the first one's network, seal and fixtures."""
import runpy
import sys
from pathlib import Path

SYSTEM = Path(__file__).resolve().parents[1] / "system"
sys.path.append(str(SYSTEM))
globals().update({name: value for name, value in runpy.run_path(SYSTEM / "conftest.py").items()
                  if not name.startswith("__")})

from machine import live, machine, node  # noqa: E402, F401
