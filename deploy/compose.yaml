# A registry on PostgreSQL, at http://localhost:8080. From this folder:
#   for name in POSTGRES_PASSWORD REGISTRY_SECRET REGISTRY_ADMIN_TOKEN; do echo "$name=$(openssl rand -hex 32)"; done >.env
#   docker compose up
services:
  registry:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    environment:
      REGISTRY_PUBLIC_URL: ${REGISTRY_PUBLIC_URL:-http://localhost:8080}
      REGISTRY_DATABASE: postgres://registry:${POSTGRES_PASSWORD:?see the top of compose.yaml}@postgres/registry?sslmode=disable # a private network on one machine
      REGISTRY_SECRET: ${REGISTRY_SECRET:?see the top of compose.yaml}
      REGISTRY_ADMIN_TOKEN: ${REGISTRY_ADMIN_TOKEN:?see the top of compose.yaml}
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - registry:/data
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 45s

  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: registry
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see the top of compose.yaml}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, registry]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  registry:
  postgres:
