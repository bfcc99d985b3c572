# For the Dask operator. It needs the secret cyclicdask-tls and the ReadWriteMany claim cyclicdask-data.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: cyclicdask
spec:
  worker:
    replicas: 4
    spec:
      securityContext: &security
        runAsNonRoot: true
        fsGroup: 1000
      containers:
        - name: worker
          image: cyclicdask
          args: [dask, worker, "tls://cyclicdask-scheduler:8786", --name, $(DASK_WORKER_NAME), --nthreads, "1",
                 --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          env:  # the operator's default is a tcp:// address
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://cyclicdask-scheduler:8786"}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts: &mounts
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /etc/cyclicdask/tls, readOnly: true}
      volumes: &volumes
        - name: data
          persistentVolumeClaim: {claimName: cyclicdask-data}
        - name: tls
          secret: {secretName: cyclicdask-tls, defaultMode: 288}
  scheduler:
    spec:
      securityContext: *security
      containers:
        - name: scheduler
          image: cyclicdask
          # The HTTP pages answer without a certificate, so they stay on loopback.
          args: [dask, scheduler, --protocol, tls, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
          ports:
            - {name: tcp-comm, containerPort: 8786}
          readinessProbe:
            tcpSocket: {port: tcp-comm}
          volumeMounts: *mounts
      volumes: *volumes
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: cyclicdask
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
