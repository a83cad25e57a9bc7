# Put MEDALIST_URL and the three secrets in .env first: see docs/admins/deployment.md.
name: medalist

x-service: &service
  restart: unless-stopped
  stop_grace_period: 30s
  logging:
    driver: json-file
    options:
      max-size: 20m
      max-file: "5"

x-medalist: &medalist
  <<: *service
  build: .
  init: true
  volumes:
    - data:/data
  env_file:
    - path: .env # Any other setting can go there too.
      required: false
  environment:
    MEDALIST_URL: ${MEDALIST_URL:?set it in .env}
    MEDALIST_SECRET_KEY: ${MEDALIST_SECRET_KEY:?set it in .env}
    MEDALIST_JSON_LOGS: ${MEDALIST_JSON_LOGS:-1}
    DATABASE_URL: ${DATABASE_URL:-postgresql://medalist:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/medalist}
    REDIS_URL: ${REDIS_URL:-redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0}
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-worker: &worker
  <<: *medalist
  healthcheck:
    test: [CMD, medalist, doctor, this-worker]
    interval: 60s
    timeout: 30s
    start_period: 60s

x-model-worker: &model-worker
  <<: *worker
  build:
    context: .
    args:
      MORE_REQUIREMENTS: requirements-models.txt

x-sandbox-worker: &sandbox-worker
  <<: *worker
  # Docker's defaults keep bubblewrap from making namespaces and from mounting /proc.
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined, no-new-privileges]
  cap_drop: [ALL]

services:
  migrate:
    <<: *medalist
    command: [migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web: # Only one web container can use a data folder. For more processes, set MEDALIST_WEB_PROCESSES.
    <<: *medalist
    command: [serve, --host, 0.0.0.0, --port, "8000", --no-workers]
    healthcheck:
      test: # Without the empty ProxyHandler, this would use HTTP_PROXY, which Docker may set.
        - CMD
        - python
        - -c
        - "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"
      interval: 10s
      timeout: 10s
      start_period: 60s

  cpu-worker:
    <<: *worker
    command: [worker, --queue, cpu]
    scale: ${CPU_WORKERS:-1}

  stand-in-worker: # Serves the gpu queue on the CPU, while no other worker serves it.
    <<: *model-worker
    command: [worker, --queue, gpu, --stand-in]

  gpu-worker:
    <<: *model-worker
    command: [worker, --queue, gpu]
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  algorithm-worker: # Runs teams' images. Read docs/admins/algorithms.md before you turn its profile on.
    <<: *sandbox-worker
    command: [worker, --queue, algorithms]
    profiles: [algorithms]
    scale: ${ALGORITHM_WORKERS:-1}

  program-worker: # A cpu worker that can also run organizers' scoring programs. Set CPU_WORKERS=0 with it.
    <<: *sandbox-worker
    command: [worker, --queue, cpu]
    profiles: [programs]
    scale: ${PROGRAM_WORKERS:-1}

  proxy:
    <<: *service
    build: deploy
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    environment:
      MEDALIST_URL: ${MEDALIST_URL:?set it in .env}
    ports:
      - "80:80"
      - "443:443"
    volumes:
      - certificates:/certificates
    depends_on:
      web:
        condition: service_healthy
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:2020/"]
      interval: 10s

  postgres:
    <<: *service
    image: postgres:17
    user: postgres
    # A web process takes up to 16 connections, and a worker 5.
    command: [postgres, -c, max_connections=300]
    shm_size: 256m
    environment:
      POSTGRES_USER: medalist
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, medalist]
      interval: 5s
      start_period: 60s

  redis: # Its messages only wake workers, so Redis need not save them.
    <<: *service
    image: redis:7
    user: redis
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", -e, ping]
      interval: 5s

volumes:
  certificates:
  data:
  database:
