"""The Celery task: a job's life cycle on a worker, from claim to finish."""
