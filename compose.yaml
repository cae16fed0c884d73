# DULY_API_KEY=... POSTGRES_PASSWORD=... docker compose up
services:
  postgres:
    image: pgvector/pgvector:pg17
    environment:
      POSTGRES_USER: duly
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a password of letters and digits}
    volumes: [data:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, duly]
      interval: 2s
      retries: 30
  duly:
    build: .
    environment:
      DULY_STORE: postgresql://duly:${POSTGRES_PASSWORD}@postgres/duly
      DULY_API_KEY: ${DULY_API_KEY:?set the admin key}
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 35s
    depends_on:
      postgres: { condition: service_healthy }
volumes:
  data:
