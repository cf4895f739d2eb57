"""Live state, in Redis. Each state change is one script in lua/."""
