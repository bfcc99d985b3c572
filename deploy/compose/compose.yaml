# A scheduler, workers and the service under mutual TLS. No port is published. See docs/service.md.
name: cyclicdask

x-common: &common
  image: cyclicdask
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  restart: always  # workers exit with status 0 when their scheduler dies
  init: true
  user: "${CYCLICDASK_UID:-1000}"
  volumes:
    - "${CYCLICDASK_DATA:?name the folder that holds the store and the recordings}:/data"
    - ./tls:/etc/cyclicdask/tls:ro

services:
  scheduler:
    <<: *common
    # The HTTP pages answer without a certificate, so they stay on loopback.
    command: [dask, scheduler, --protocol, tls, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
  worker:
    <<: *common
    command: [dask, worker, "tls://scheduler:8786", --nthreads, "1", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    depends_on: [scheduler]
    scale: 2
  service:
    <<: *common
    command: [cyclicdask, serve, /data/store, --scheduler, "tls://scheduler:8786"]
    depends_on: [scheduler]
    stop_grace_period: 30s
