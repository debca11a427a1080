"""Choosing the next job: claiming entries from the queues, and starting a task for each."""
