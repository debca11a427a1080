# Runs the example apps. For your own, copy its code in place of workers/ and name it in the command.
FROM python:3.13-slim

# Add openai or anthropic for model agents. Keep arq to the image that needs it, since it holds redis-py below 6.
ARG EXTRAS=archive,server,prometheus,otel

COPY pyproject.toml README.md LICENSE /src/
COPY relay_actors /src/relay_actors
COPY pytest_relay_actors /src/pytest_relay_actors
RUN pip install --no-cache-dir "/src[$EXTRAS]"

RUN useradd --create-home --uid 10001 relay
# By number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /home/relay
COPY workers workers

ENV PYTHONUNBUFFERED=1
ENTRYPOINT ["relay-actors"]
CMD ["worker", "workers.lead_scoring:app"]
