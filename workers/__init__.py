"""The processes: a worker, and the embedded one that `pipeyard run` starts."""
