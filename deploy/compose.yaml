# Two replicas behind nginx, on 127.0.0.1:8000: docker compose -f deploy/compose.yaml up
x-replica: &replica
  build: ..
  environment:
    - ONESHOT_WORKERS=2
    - ONESHOT_TOKEN # Passed on, if it is set.
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 330s

services:
  replica-1: *replica
  replica-2: *replica
  proxy:
    image: nginx:1.28
    ports:
      - 127.0.0.1:8000:8080
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    depends_on:
      replica-1: { condition: service_healthy }
      replica-2: { condition: service_healthy }
    restart: unless-stopped
