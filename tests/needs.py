"""What some tests need from outside. Without it they skip loudly, and in CI they fail."""

import os
from importlib import import_module

import pytest


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must run every test, but {reason}", pytrace=False)
    pytest.skip(reason)


def fim():
    try:
        return import_module("fim")
    except ImportError:
        return missing("pyfim is not installed (it needs a C compiler)")
