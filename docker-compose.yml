# Redis and two workers of the lead-scoring app:
#
#   docker compose up --detach --build
#   docker compose run --rm worker map scorer workers/lead_scoring/leads.csv
name: relay-actors

services:
  redis:
    image: redis:8-alpine
    # Evicting a key would lose accepted work; with noeviction a full server refuses new work instead.
    command: [redis-server, --appendonly, "yes", --appendfsync, everysec, --maxmemory, 1gb, --maxmemory-policy, noeviction]
    # No port is published: whoever can write to this Redis can run work on the workers.
    volumes:
      - redis-data:/data
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  worker:
    build: .
    command: [worker, "workers.lead_scoring:app"]
    environment:
      RELAY_URL: redis://redis:6379
    depends_on:
      redis:
        condition: service_healthy
    deploy:
      replicas: 2
    init: true
    # Longer than a drain and its wind-up, 25 s and 15 s. Docker's own 10 s would kill running work.
    stop_grace_period: 45s
    restart: unless-stopped

volumes:
  redis-data:
