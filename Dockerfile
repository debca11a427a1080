# A worker for the example apps. For your own, copy its code in place of workers/ and name it in the command.
FROM python:3.13-slim

COPY pyproject.toml README.md LICENSE /src/
COPY relay_actors /src/relay_actors
RUN pip install --no-cache-dir /src && useradd --create-home relay

USER relay
WORKDIR /home/relay
COPY workers workers

ENV PYTHONUNBUFFERED=1
ENTRYPOINT ["relay-actors"]
CMD ["worker", "workers.lead_scoring:app"]
