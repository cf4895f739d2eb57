"""Pipeyard runs the pipeline files that teams already have, on their own hardware."""
