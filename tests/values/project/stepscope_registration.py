"""Imports Stepscope without an import statement, which would mark the project as one for Stepscope's own engine."""

import importlib


def register(cls, encode, decode):
    importlib.import_module("stepscope").register_type(cls, encode, decode)
