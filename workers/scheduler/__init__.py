"""Cron schedules for the lead-scoring app. Run any number: `arq workers.scheduler.WorkerSettings`."""

from .settings import WorkerSettings

__all__ = ["WorkerSettings"]
