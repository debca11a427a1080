# Redis, the archive, the lead-scoring app's workers, the scheduler and the gateway. docs/run/deploying.md describes it.
#
#   for name in RELAY_TOKEN REDIS_PASSWORD ARCHIVE_PASSWORD; do echo "$name=$(openssl rand -hex 24)"; done >> .env
#   docker compose up --detach --build --wait
name: relay-actors

x-environment: &environment
  RELAY_URL: redis://:${REDIS_PASSWORD:?put a secret in .env, such as the output of openssl rand -hex 24}@redis:6379
  RELAY_ARCHIVE: postgresql://relay:${ARCHIVE_PASSWORD:?put a secret in .env, such as the output of openssl rand -hex 24}@archive:5432/relay

x-ready: &ready
  test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/readyz', timeout=4)"]
  interval: 10s
  timeout: 10s
  start_period: 30s

x-service: &service
  build: .
  environment: *environment
  depends_on:
    redis:
      condition: service_healthy
    archive:
      condition: service_healthy
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  redis:
    image: redis:8-alpine
    # Evicting a key would lose accepted work; with noeviction a full server refuses new work instead.
    command: [redis-server, --appendonly, "yes", --appendfsync, everysec, --maxmemory, "${REDIS_MAXMEMORY:-1gb}", --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    # No port is published: whoever can write to this Redis can run work on the workers.
    volumes:
      - redis-data:/data
    healthcheck:
      # While Redis loads its data, redis-cli prints an error and exits with 0.
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  archive:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: relay
      POSTGRES_PASSWORD: ${ARCHIVE_PASSWORD:?}
    volumes:
      - archive-data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server that makes the database at the first start does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, relay]
      interval: 2s
      retries: 30
    restart: unless-stopped

  worker:
    <<: *service
    command: [worker, "workers.lead_scoring:app", --monitor, "9464"]
    healthcheck: *ready
    deploy:
      replicas: ${WORKERS:-2}
    # Longer than a drain and its wind-up, 25 s and 15 s. Docker's own 10 s would kill running work.
    stop_grace_period: 45s

  scheduler:
    <<: *service
    build:
      context: .
      args:
        EXTRAS: arq
    entrypoint: [arq]
    command: [workers.scheduler.WorkerSettings]
    environment:
      <<: *environment
      RELAY_ARCHIVE: none  # It only starts work.
      RESCORE_CRON: ${RESCORE_CRON:-}
      RESCORE_TIMEZONE: ${RESCORE_TIMEZONE:-}
    healthcheck:
      test: [CMD, arq, --check, workers.scheduler.WorkerSettings]
      interval: 30s
      timeout: 20s
      start_period: 30s

  gateway:
    <<: *service
    # Every address of the container's own; `ports` decides who can reach it from outside.
    command: [serve, --host, 0.0.0.0, --port, "8000", --monitor, "9464"]
    environment:
      <<: *environment
      RELAY_TOKEN: ${RELAY_TOKEN:?put a secret in .env, such as the output of openssl rand -hex 24}
    ports:
      - "127.0.0.1:${GATEWAY_PORT:-8000}:8000"
    healthcheck: *ready
    stop_grace_period: 20s

volumes:
  redis-data:
  archive-data:
