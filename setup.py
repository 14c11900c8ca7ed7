"""Build entry point; the metadata is in pyproject.toml. The top-level zoo/ ships inside the one import name."""

from setuptools import find_namespace_packages, setup

CATALOGUE = "kerasssl.zoo.catalogue"

setup(
    packages=[*find_namespace_packages(include=["kerasssl*"], exclude=["*__pycache__"]), CATALOGUE],
    package_dir={CATALOGUE: "zoo"},
)
