"""What runs when. Put your own here."""

import os
from datetime import datetime

from relay_actors.integrations.arq import schedule
from workers.lead_scoring import Lead, scorer


def key_account(tick: datetime) -> Lead:
    return Lead(company="Acme", industry="software", employees=250, last_contact=tick.date(), notes="Asked for a demo")


SCHEDULES = [
    schedule(
        "rescore-acme",
        os.environ.get("RESCORE_CRON") or "0 9 * * mon-fri",
        scorer,
        key_account,
        timezone=os.environ.get("RESCORE_TIMEZONE") or "UTC",
    ),
]
