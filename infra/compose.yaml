# The whole stack on one machine. docs/production/deploying.md has the three commands that start it.
name: heddle

x-heddle: &heddle
  image: ${HEDDLE_IMAGE:-heddle}
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    HEDDLE_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in infra/.env}@redis:6379
    HEDDLE_AMQP_URL: amqp://heddle:${RABBITMQ_PASSWORD:?set it in infra/.env}@rabbitmq:5672
    HEDDLE_S3_ENDPOINT: http://s3:9000
    AWS_ACCESS_KEY_ID: heddle
    AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?set it in infra/.env}
  depends_on:
    redis: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }
    s3: { condition: service_started }
  healthcheck:
    test: [CMD, test, -f, /dev/shm/ready]
    interval: 5s
    start_period: 1m

services:
  scheduler:
    <<: *heddle
    build:
      context: ..
      dockerfile: infra/Dockerfile
    # Docker forwards the port from the host's loopback alone, so no token leaves the machine.
    # To publish it further, put a proxy with TLS before it.
    command: [scheduler, --http, "7400", --http-host, 0.0.0.0, --http-behind-proxy, --ready-file, /dev/shm/ready]
    ports: ["127.0.0.1:${HEDDLE_HTTP_PORT:-7400}:7400"]

  standby:
    <<: *heddle
    pull_policy: never
    command: [scheduler, --ready-file, /dev/shm/ready]

  node:
    <<: *heddle
    pull_policy: never
    command:
      - node
      - --cpus=${HEDDLE_NODE_CPUS:-2}
      - --listen=0.0.0.0:7420
      - --dir=/var/lib/heddle
      - --ready-file=/dev/shm/ready
    # Longer than the 30 s that running tasks have after SIGTERM.
    stop_grace_period: 45s
    volumes: [/var/lib/heddle]
    deploy:
      replicas: ${HEDDLE_NODES:-2}

  redis:
    image: ${HEDDLE_REDIS_IMAGE:-redis:8}
    restart: unless-stopped
    command: [redis-server, /etc/redis.conf, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["./redis.conf:/etc/redis.conf:ro", "redis:/data"]
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m

  rabbitmq:
    image: ${HEDDLE_AMQP_IMAGE:-rabbitmq:4.2}
    restart: unless-stopped
    # Its data folder is named after the host.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: heddle
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    ports: ["127.0.0.1:5672:5672"]
    healthcheck:
      # Not rabbitmq-diagnostics: run as root before the broker's first start, it leaves a cookie that the broker cannot read.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 5s
      start_period: 2m

  s3:
    image: ${HEDDLE_S3_IMAGE:-chainguard/minio:latest}
    restart: unless-stopped
    # A new volume belongs to root unless the image has that folder.
    user: "0"
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: heddle
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["s3:/data"]
    ports: ["127.0.0.1:9000:9000"]

volumes:
  redis:
  rabbitmq:
  s3:
