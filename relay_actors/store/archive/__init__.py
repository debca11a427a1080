"""The archive: a SQL database for what is no longer warm. docs/run/archive.md has its tables.

Redis decides, and the archive follows:

- A log moves a segment at a time. The row is written first, under a new id, and never changes. One script then checks
  that the log is as it was read, takes the entries out, and makes the head point at that row. Only rows that a head
  leads to count, so a worker that dies or stalls, or a failover, leaves at worst a row that nobody reads.
- Every other change is a filing: a script adds it to a stream along with the change in Redis, and anyone applies it.
- A large payload is written before the command that refers to it.

    archive        the way in: whose it is, and what an outage does
    moving         from Redis to segments          reading    and back
    filing         applying filings                tidying    retention, and the sweep of payloads
    payloads       swapping large ones in commands and replies, for `references`
    sql/           the tables, and all that imports SQLAlchemy
"""
