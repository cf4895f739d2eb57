"""Expands an Azure pipeline's ${{ }} expressions, parameters and templates into plain YAML."""

from pipeyard.formats.azure.templates.dumping import dump
from pipeyard.formats.azure.templates.expansion import Expanded, expand, include_chain

__all__ = ["Expanded", "dump", "expand", "include_chain"]
