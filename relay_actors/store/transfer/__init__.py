"""Copying a quiet namespace through JSON Lines."""

from .exporting import export_namespace as export_namespace
from .file import BadFile as BadFile
from .importing import import_namespace as import_namespace
