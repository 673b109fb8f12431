# A hub with one service a role. docs/containers.md says how to start and scale it.
# Only the API is published, and on loopback. The passwords have no default.

x-settings: &settings
  VULNSTREAM_POSTGRES_URL: postgres://vulnstream:${POSTGRES_PASSWORD:?set it in .env, to letters and digits}@postgres/vulnstream
  VULNSTREAM_NATS_URL: nats://hub:${NATS_PASSWORD:?set it in .env, to letters and digits}@nats-1,nats://hub:${NATS_PASSWORD}@nats-2,nats://hub:${NATS_PASSWORD}@nats-3
  VULNSTREAM_NATS_REPLICAS: "3"
  VULNSTREAM_CORPUS_DIR: /corpus
  VULNSTREAM_SIGNING_KEY: /keys/signing.key
  VULNSTREAM_OFFLINE: ${VULNSTREAM_OFFLINE:-false}

# Only what works on tenants' scans is told of their database.
x-scans-settings: &scans-settings
  <<: *settings
  VULNSTREAM_SCANS_POSTGRES_URL: postgres://vulnstream:${POSTGRES_PASSWORD}@scans-postgres/vulnstream

x-confined: &confined
  image: ${VULNSTREAM_IMAGE:-vulnstream}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-role: &role
  <<: *confined
  environment: *settings
  restart: unless-stopped
  networks: [backend]
  depends_on: &servers
    postgres: {condition: service_healthy}
    nats-1: {condition: service_started}
    nats-2: {condition: service_started}
    nats-3: {condition: service_started}
    signing-key: {condition: service_completed_successfully}

x-scans-role: &scans-role
  <<: *role
  environment: *scans-settings
  depends_on:
    <<: *servers
    scans-postgres: {condition: service_healthy}

x-nats: &nats
  image: ${NATS_IMAGE:-nats:2.15}
  command: [--config, /etc/nats/nats.conf]
  restart: unless-stopped
  networks: [backend]

x-nats-settings: &nats-settings
  NATS_PASSWORD: '"${NATS_PASSWORD}"'
  NATS_ROUTES: '["nats://route:${NATS_PASSWORD}@nats-1:6222", "nats://route:${NATS_PASSWORD}@nats-2:6222", "nats://route:${NATS_PASSWORD}@nats-3:6222"]'

services:
  connector:
    <<: *role
    command: [run, connector]
    networks: [backend, outside]
  normalize:
    <<: *role
    command: [run, normalize]
  fact-write:
    <<: *role
    command: [run, fact-write]
  consensus:
    <<: *role
    command: [run, consensus]
  relay:
    <<: *role
    command: [run, relay]
  publication:
    <<: *role
    command: [run, publication]
    volumes: ["corpus:/corpus", "keys:/keys:ro"]
  api:
    <<: *scans-role
    command: [run, api]
    networks: [backend, outside]
    volumes: ["corpus:/corpus:ro", "keys:/keys:ro"]
    # Give a range, such as 8420-8423, to scale it.
    ports: ["127.0.0.1:${API_PORTS:-8420}:8420"]
  scans:
    <<: *scans-role
    command: [run, scans]
    networks: [backend, outside] # for webhooks

  # For one command: compose run --rm cli status
  cli:
    <<: *scans-role
    profiles: [tools]
    restart: "no"
    volumes: ["corpus:/corpus", "keys:/keys:ro"]

  # Makes the key, once.
  signing-key:
    <<: *confined
    command: [key]
    network_mode: none
    volumes: ["keys:/data"]

  postgres: &postgres
    image: ${POSTGRES_IMAGE:-postgres:17}
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: vulnstream
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    restart: unless-stopped
    shm_size: 1gb
    stop_signal: SIGINT
    networks: [backend]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=vulnstream]
      interval: 3s
      retries: 40
  scans-postgres:
    <<: *postgres
    volumes: ["scans-postgres:/var/lib/postgresql/data"]

  nats-1:
    <<: *nats
    environment: {<<: *nats-settings, NATS_NAME: nats-1}
    volumes: ["nats-1:/data", "./nats.conf:/etc/nats/nats.conf:ro"]
  nats-2:
    <<: *nats
    environment: {<<: *nats-settings, NATS_NAME: nats-2}
    volumes: ["nats-2:/data", "./nats.conf:/etc/nats/nats.conf:ro"]
  nats-3:
    <<: *nats
    environment: {<<: *nats-settings, NATS_NAME: nats-3}
    volumes: ["nats-3:/data", "./nats.conf:/etc/nats/nats.conf:ro"]

networks:
  backend: {internal: true}
  outside: {}

volumes:
  corpus: {}
  keys: {}
  postgres: {}
  scans-postgres: {}
  nats-1: {}
  nats-2: {}
  nats-3: {}
