"""Azure's expression language: what is written in ${{ }}, in $[ ] and in conditions."""

from pipeyard.formats.azure.expressions.dates import format_date
from pipeyard.formats.azure.expressions.evaluation import check, evaluate
from pipeyard.formats.azure.expressions.values import (
    Caseless,
    ExpressionError,
    Version,
    is_true,
    to_text,
)

__all__ = [
    "Caseless",
    "ExpressionError",
    "Version",
    "check",
    "evaluate",
    "format_date",
    "is_true",
    "to_text",
]
