# Mutual TLS for every Dask connection. Put this in /etc/dask/, or name it in DASK_CONFIG.
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: /etc/cyclicdask/tls/ca.pem
      scheduler: &identity
        cert: /etc/cyclicdask/tls/cert.pem
        key: /etc/cyclicdask/tls/key.pem
      worker: *identity
      client: *identity
  scheduler:
    worker-ttl: 2 minutes  # after this, the tasks of a worker that is cut off go to others
