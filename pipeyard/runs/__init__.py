"""The use cases: read, submit, follow, cancel, sweep and close runs."""
