# Run docker/make-secrets.sh once, then `docker compose up --detach --build --wait`. See docs/deployment.md.
name: genorisk

x-confined: &confined
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local
  networks: [backend]

x-health: &health
  interval: 15s
  timeout: 30s
  retries: 4
  start_period: 3m
  start_interval: 3s

x-h2o-environment: &h2o-environment
  GENORISK_HOME: /var/lib/genorisk
  GENORISK_SECRETS_DIR: /run/secrets
  GENORISK_LOG_LEVEL: ${GENORISK_LOG_LEVEL:-}
  GENORISK_H2O_NODES: ${GENORISK_H2O_NODES:-h2o-1:54321}
  GENORISK_H2O_USER: genorisk
  GENORISK_H2O_MEMORY: ${GENORISK_H2O_MEMORY:-}
  GENORISK_H2O_PATIENCE: ${GENORISK_H2O_PATIENCE:-}
  GENORISK_FLOW_URL: http://127.0.0.1:${FLOW_PORT:-54321}/flow/index.html

x-app-environment: &app-environment
  <<: *h2o-environment
  GENORISK_DATABASE_URL: postgresql://genorisk@postgres:5432/genorisk
  GENORISK_THREADS: ${GENORISK_THREADS:-}
  GENORISK_CONCURRENT_JOBS: ${GENORISK_CONCURRENT_JOBS:-}
  GENORISK_MAX_ATTEMPTS: ${GENORISK_MAX_ATTEMPTS:-}

x-app: &app
  <<: *confined
  build:
    context: .
    dockerfile: docker/Dockerfile
    target: app
  environment: *app-environment
  secrets: [GENORISK_DATABASE_PASSWORD, GENORISK_H2O_PASSWORD]
  volumes: ["data:/var/lib/genorisk"]
  # Time to stop the running jobs and hand them back to the queue.
  stop_grace_period: 1m
  depends_on:
    postgres:
      condition: service_healthy
    # Not its health: what needs no H2O should run while H2O is down.
    h2o-1:
      condition: service_started

x-worker: &worker
  <<: *app
  healthcheck:
    <<: *health
    test: [CMD, genorisk, worker, --check]

x-h2o-build: &h2o-build
  context: .
  dockerfile: docker/Dockerfile
  target: h2o

# Whoever can log in to H2O can read its files, so it gets neither the data nor the other secrets.
x-h2o: &h2o
  <<: *confined
  build: *h2o-build
  environment: *h2o-environment
  secrets: [GENORISK_H2O_PASSWORD]
  volumes: ["h2o:/var/lib/genorisk"]
  healthcheck:
    <<: *health
    test: [CMD, genorisk, h2o, --check]

services:
  api:
    <<: *app
    command: [genorisk, serve, --no-worker]
    environment:
      <<: *app-environment
      GENORISK_HOST: 0.0.0.0
      GENORISK_PORT: "8000"
      GENORISK_ALLOWED_HOSTS: ${GENORISK_ALLOWED_HOSTS:-}
      GENORISK_MAX_UPLOAD_BYTES: ${GENORISK_MAX_UPLOAD_BYTES:-}
    secrets: [GENORISK_DATABASE_PASSWORD, GENORISK_H2O_PASSWORD, GENORISK_TOKENS]
    networks: [backend, api]
    ports: ["127.0.0.1:${API_PORT:-8000}:8000"]
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/v1/health/live", trust_env=False).raise_for_status()

  worker:
    <<: *worker
    command: [genorisk, worker, --queues, cpu]
    deploy:
      replicas: ${WORKERS:-1}

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    command: [genorisk, worker, --queues, gpu]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  h2o-1:
    <<: *h2o
    command: [genorisk, h2o, --node, "h2o-1:54321"]

  h2o-2:
    <<: *h2o
    profiles: [h2o-2]
    command: [genorisk, h2o, --node, "h2o-2:54321"]

  # A container that is only on an internal network cannot publish a port. This one passes H2O's web port on, login
  # and all, and not the port between nodes, which has no login.
  flow:
    <<: *confined
    build: *h2o-build
    command: [socat, "TCP4-LISTEN:54321,bind=0.0.0.0,fork,reuseaddr", "TCP4:h2o-1:54321"]
    networks: [backend, flow]
    ports: ["127.0.0.1:${FLOW_PORT:-54321}:54321"]
    depends_on: [h2o-1]
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import httpx; assert httpx.get("http://127.0.0.1:54321/flow/index.html", trust_env=False).status_code == 401

  postgres:
    <<: *confined
    image: postgres:17-bookworm
    user: postgres
    # The API and each worker hold up to 12 connections.
    command: [postgres, -c, max_connections=400]
    environment:
      POSTGRES_USER: genorisk
      POSTGRES_DB: genorisk
      POSTGRES_PASSWORD_FILE: /run/secrets/GENORISK_DATABASE_PASSWORD
    secrets: [GENORISK_DATABASE_PASSWORD]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP: while the image sets the database up, it listens on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, genorisk]

networks:
  backend:
    internal: true
    driver_opts:
      # Otherwise the host has an address on it, and every user of the host can reach H2O's node port.
      com.docker.network.bridge.gateway_mode_ipv4: isolated
  api: {}
  flow: {}

volumes:
  data: {}
  h2o: {}
  postgres: {}

secrets:
  GENORISK_DATABASE_PASSWORD:
    file: secrets/GENORISK_DATABASE_PASSWORD
  GENORISK_H2O_PASSWORD:
    file: secrets/GENORISK_H2O_PASSWORD
  GENORISK_TOKENS:
    file: secrets/GENORISK_TOKENS
