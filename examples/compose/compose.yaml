# Two nodes behind nginx, with Valkey between them. From this folder:
#   export TOWLINE_TOKEN=$(openssl rand -hex 24)
#   docker compose up --build
name: towline

x-node: &node
  build: ../..
  # To use a model, put --model-url and --model here in place of --demo.
  command: ["--demo"]
  environment:
    TOWLINE_TOKEN: ${TOWLINE_TOKEN:?set it to a long random token}
    TOWLINE_REDIS: redis://valkey:6379
  init: true
  # Longer than the server's own grace period of 25 seconds.
  stop_grace_period: 30s
  restart: unless-stopped
  depends_on:
    valkey:
      condition: service_healthy

services:
  node1: *node
  node2: *node

  valkey:
    image: valkey/valkey:8-alpine
    command:
      ["valkey-server", "--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction"]
    volumes:
      - diffs:/data
    restart: unless-stopped
    healthcheck:
      test: ["CMD-SHELL", "valkey-cli ping | grep -q PONG"]
      interval: 2s

  nginx:
    image: nginx:1.28-alpine
    ports:
      # Loopback only, since there is no TLS here.
      - "127.0.0.1:8080:8080"
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    restart: unless-stopped
    depends_on:
      node1:
        condition: service_healthy
        # nginx looks the names up once, and a new container has a new address.
        restart: true
      node2:
        condition: service_healthy
        restart: true

volumes:
  diffs:
