# VERIRPC_UPSTREAMS="URL,URL,URL" docker compose up --build
name: verirpc

services:
  verirpc:
    build: ../..
    environment:
      VERIRPC_UPSTREAMS: ${VERIRPC_UPSTREAMS:?give two or more providers' URLs, separated by commas}
      # In a container it listens on every address, where any host name would be accepted by default.
      VERIRPC_ALLOWED_HOSTS: localhost,127.0.0.1,verirpc
      VERIRPC_ALLOWED_ORIGINS:
      VERIRPC_API_KEYS:
      VERIRPC_CHAIN_ID:
      VERIRPC_QUORUM:
      VERIRPC_OPS_PORT: "9545"
      VERIRPC_STATE_DIR: /var/lib/verirpc/state
    volumes:
      - state:/var/lib/verirpc/state
    ports:
      - 127.0.0.1:8545:8545
      - 127.0.0.1:9545:9545
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../../helm/verirpc/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Viewers need no account, and there is no administrator with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/verirpc.json
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/verirpc.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/verirpc.yaml:ro
      - ../../helm/verirpc/files/dashboard.json:/etc/grafana/dashboards/verirpc.json:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  state:
  prometheus:
