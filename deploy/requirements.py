"""Prints one side's dependencies: `python deploy/requirements.py server|attacker`.

An image installs from this list, so its largest layer is rebuilt only when the list changes.
"""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
print(*project["dependencies"], *project["optional-dependencies"][sys.argv[1]], sep="\n")
