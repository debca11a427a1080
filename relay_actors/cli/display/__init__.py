"""Text for a person: safe lines and tables, and the words for times, sizes, events and statuses."""
