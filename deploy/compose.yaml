# Two regions on one machine. Run `nearside init` here first: see docs/operating.md.
name: nearside

x-tier: &tier
  build: ..
  init: true
  restart: unless-stopped
  # A tier drains for up to 20 s.
  stop_grace_period: 30s
  volumes: [&config "./nearside.toml:/etc/nearside/nearside.toml:ro", &models "models:/var/cache/nearside"]

x-probe: &probe
  interval: 10s
  # The first start downloads the models.
  start_period: 10m

x-edge: &edge
  <<: *tier
  depends_on: [ingest]
  healthcheck:
    <<: *probe
    test:
      [
        CMD,
        node,
        -e,
        &ready "fetch(process.argv[1]).then(({ ok }) => process.exit(ok ? 0 : 1))",
        "http://127.0.0.1:9787/readyz",
      ]

x-aggregator: &aggregator
  <<: *tier
  healthcheck:
    <<: *probe
    test: [CMD, node, -e, *ready, "http://127.0.0.1:8791/readyz"]

services:
  nats:
    image: nats:2.14
    command: [--config, /etc/nats/nearside.conf]
    restart: unless-stopped
    volumes: ["./.nearside/fleet/nats-1.conf:/etc/nats/nearside.conf:ro", "nats:/var/lib/nats"]
    ports: ["127.0.0.1:4222:4222"]

  ingest:
    <<: *tier
    command: [serve, ingest]
    env_file: .nearside/fleet/ingest.env
    depends_on: [nats]
    ports: ["127.0.0.1:8790:8790"]
    healthcheck:
      <<: *probe
      test: [CMD, node, -e, *ready, "http://127.0.0.1:8790/readyz"]

  edge-eu:
    <<: *edge
    command: [serve, edge, --region, eu]
    env_file: .nearside/fleet/edge-eu.env
    volumes: [*config, *models, "edge-eu:/var/lib/nearside"]
    ports: ["127.0.0.1:8787:8787"]

  edge-apac:
    <<: *edge
    command: [serve, edge, --region, apac]
    env_file: .nearside/fleet/edge-apac.env
    volumes: [*config, *models, "edge-apac:/var/lib/nearside"]
    ports: ["127.0.0.1:8788:8787"]

  aggregator-eu:
    <<: *aggregator
    command: [serve, aggregator, --region, eu]
    env_file: .nearside/fleet/aggregator-eu.env

  aggregator-apac:
    <<: *aggregator
    command: [serve, aggregator, --region, apac]
    env_file: .nearside/fleet/aggregator-apac.env

  # Needs an NVIDIA GPU, and `--profile gpu`. Without it, answers are extractive.
  vllm:
    image: vllm/vllm-openai:${VLLM_TAG:-latest}
    profiles: [gpu]
    entrypoint: [vllm, serve]
    command:
      ["${VLLM_MODEL:-Qwen/Qwen2.5-1.5B-Instruct}", --max-model-len, "4096", --scheduling-policy, priority]
    environment: [HF_TOKEN]
    restart: unless-stopped
    shm_size: 2gb
    volumes: ["vllm:/root/.cache/huggingface"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

volumes:
  nats:
  models:
  edge-eu:
  edge-apac:
  vllm:
