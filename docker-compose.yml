# Put POSTGRES_PASSWORD and MEDALIST_SECRET_KEY in .env first: see docs/deployment.md.
name: medalist

x-medalist: &medalist
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - data:/data
  env_file:
    - path: .env # Any other setting can go there too.
      required: false
  environment:
    DATABASE_URL: postgresql://medalist:${POSTGRES_PASSWORD:?set it in .env}@postgres/medalist
    REDIS_URL: redis://redis:6379/0
    MEDALIST_SECRET_KEY: ${MEDALIST_SECRET_KEY:?set it in .env}
    MEDALIST_URL: ${MEDALIST_URL:-http://localhost:8000}
    EMAIL_URL: ${EMAIL_URL:-}

x-worker: &worker
  <<: *medalist
  depends_on:
    web:
      condition: service_healthy # It has migrated the database.

services:
  web:
    <<: *medalist
    command: [serve, --host, 0.0.0.0, --no-workers]
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_started
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 60s

  cpu-worker:
    <<: *worker
    command: [worker, --queue, cpu]

  gpu-worker:
    <<: *worker
    build:
      context: .
      args:
        MORE_REQUIREMENTS: requirements-models.txt
    command: [worker, --queue, gpu]
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: medalist
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, medalist]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # Its messages only wake workers, so none needs keeping.

volumes:
  data:
  database:
