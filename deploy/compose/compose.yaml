# docker compose up -d                   with a GPU
# docker compose --profile cpu up -d     without
name: splatkiln

x-server-image: &server-image
  image: splatkiln-server
  pull_policy: build
  build: {context: ../.., target: server}

x-worker: &worker
  pull_policy: build
  restart: unless-stopped
  init: true
  stop_grace_period: 2m # Time to save a checkpoint.
  depends_on:
    server: {condition: service_healthy}
  environment:
    SPLATKILN_SERVER: server:7420
    SPLATKILN_TOKEN_FILE: /credentials/worker/token
    SPLATKILN_TLS_CA: /credentials/worker/ca.crt
  volumes:
    - output:/var/lib/splatkiln
    - worker-credentials:/credentials/worker:ro
    - &scenes ${SPLATKILN_SCENES:-./scenes}:/data:ro
  networks:
    default:
      aliases: [workers] # Prometheus finds every worker under this name.

services:
  credentials:
    <<: *server-image
    image: splatkiln-credentials
    network_mode: none
    command:
      - sh
      - -ec
      - |
        splatkiln-credentials /credentials server ${SPLATKILN_HOST:-}
        test -s /credentials/grafana/password || openssl rand -hex 16 >/credentials/grafana/password
    volumes:
      - server-credentials:/credentials/server
      - worker-credentials:/credentials/worker
      - client-credentials:/credentials/client
      - grafana-credentials:/credentials/grafana

  server:
    <<: *server-image
    restart: unless-stopped
    depends_on:
      credentials: {condition: service_completed_successfully}
    environment:
      SPLATKILN_DATA_ROOT: /data
      SPLATKILN_TOKENS: /credentials/server/tokens
      SPLATKILN_TLS_SERVER_CERT: /credentials/server/tls.crt
      SPLATKILN_TLS_SERVER_KEY: /credentials/server/tls.key
      # For `docker compose exec server splatkiln ...`.
      SPLATKILN_SERVER: localhost:7420
      SPLATKILN_TOKEN_FILE: /credentials/client/token
      SPLATKILN_TLS_CA: /credentials/client/ca.crt
    ports: ["${SPLATKILN_BIND:-127.0.0.1}:7420:7420"]
    volumes:
      - output:/var/lib/splatkiln
      - server-credentials:/credentials/server:ro
      - client-credentials:/credentials/client:ro
      - *scenes

  # For another card, repeat this service with its number.
  worker-gpu0:
    <<: *worker
    profiles: [gpu]
    build: {context: ../.., target: worker}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, device_ids: ["0"], capabilities: [gpu]}

  worker-cpu:
    <<: *worker
    profiles: [cpu]
    build: {context: ../.., target: worker-cpu}

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: docker.io/grafana/grafana:12.1.0
    restart: unless-stopped
    depends_on:
      credentials: {condition: service_completed_successfully}
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /credentials/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/splatkiln.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-credentials:/credentials:ro
      - grafana:/var/lib/grafana

volumes:
  output:
  server-credentials:
  worker-credentials:
  client-credentials:
  grafana-credentials:
  prometheus:
  grafana:
