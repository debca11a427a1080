"""The archive's tables and queries. It is imported only by a process that uses an archive, as SQLAlchemy is slow to."""
