# One machine, served on its own loopback. docs/deployment.md says what to change for a team.
name: headrace

x-headrace: &headrace
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      WITH_SPARK: ${WITH_SPARK:-}
  init: true
  restart: unless-stopped
  environment:
    HEADRACE_DATABASE_URL: postgresql://headrace:${POSTGRES_PASSWORD:?set it}@postgres/headrace
    HEADRACE_BROKER_URL: redis://redis/0
    HEADRACE_LAKE_URL: /srv/lake
    HEADRACE_SECRET_KEY: ${HEADRACE_SECRET_KEY:?set it}
    HEADRACE_PUBLIC_URL: ${HEADRACE_PUBLIC_URL:-http://localhost:8000}
    HEADRACE_ADMIN_PASSWORD: ${HEADRACE_ADMIN_PASSWORD:-}
  volumes: [lake:/srv/lake]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  web:
    <<: *headrace
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s

  worker:
    <<: *headrace
    command: [worker]
    deploy: {replicas: 2}
    stop_grace_period: 11m  # longer than HEADRACE_DRAIN_SECONDS

  scheduler:
    <<: *headrace
    command: [scheduler]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: headrace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, headrace]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]  # lost messages are sent again

volumes:
  database:
  lake:
