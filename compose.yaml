# A server, two workers, PostgreSQL and Redis; see docs/deploying.md.
name: rice-factor

x-rice-factor: &rice-factor
  build: .
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  env_file:
    - { path: .env, required: false }
  environment:
    DATABASE_URL: postgresql://ricefactor:${POSTGRES_PASSWORD:?set it in .env}@postgres/ricefactor
    POSTGRES_PASSWORD: "" # the server needs only DATABASE_URL
    REDIS_URL: redis://redis:6379/0
    RICEFACTOR_URL: ${RICEFACTOR_URL:-http://localhost:8000}

services:
  web:
    <<: *rice-factor
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *rice-factor
    command: [worker]
    volumes: ["data:/data", "${REPOSITORIES:?set it in .env to the folder of your repositories}:/repos"]
    shm_size: 1gb
    stop_grace_period: 30s
    deploy: { replicas: 2 }
    # Checks and builds need bubblewrap, whose namespaces and mounts Docker's default profiles forbid.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]

  postgres:
    image: postgres:15
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: ricefactor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ricefactor]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # Redis holds only wake-ups and counters, so nothing is saved.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
