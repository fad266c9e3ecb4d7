"""The list of packages, which setup.cfg cannot both discover and add to."""

from setuptools import find_packages, setup

# The content folders ship inside the package without claiming top-level import names.
CONTENT = {f"xbench._builtin.{name}": name for name in ("tasks", "explainers", "metrics")}

setup(
    packages=[*find_packages(include=["xbench", "xbench.*"]), *CONTENT],
    package_dir={"xbench": "xbench", **CONTENT},
)
