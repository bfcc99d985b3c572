# The service, always on. It opens no port.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cyclicdask-service
spec:
  replicas: 1
  selector:
    matchLabels: {app: cyclicdask-service}
  template:
    metadata:
      labels: {app: cyclicdask-service}
    spec:
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
      restartPolicy: Always
      containers:
        - name: service
          image: cyclicdask
          args: [cyclicdask, serve, /data/store, --scheduler, "tls://cyclicdask-scheduler:8786"]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /etc/cyclicdask/tls, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: cyclicdask-data}
        - name: tls
          secret: {secretName: cyclicdask-tls, defaultMode: 288}
