"""Copying a quiet namespace through JSON Lines."""

from .exporting import export_namespace
from .file import BadFile
from .importing import import_namespace

__all__ = ["BadFile", "export_namespace", "import_namespace"]
