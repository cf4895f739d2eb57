"""What lasts of a run: its plan, events, logs, artifacts and summary."""
