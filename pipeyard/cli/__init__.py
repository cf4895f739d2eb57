"""The command line: thin callers of the use cases, which each load only what they need."""
