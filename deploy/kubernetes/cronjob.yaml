# In place of service.yaml: run whatever is due, every quarter of an hour.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: cyclicdask-service
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          securityContext:
            runAsNonRoot: true
            fsGroup: 1000
          restartPolicy: Never
          containers:
            - name: service
              image: cyclicdask
              args: [cyclicdask, serve, /data/store, --once, --scheduler, "tls://cyclicdask-scheduler:8786"]
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: tls, mountPath: /etc/cyclicdask/tls, readOnly: true}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: cyclicdask-data}
            - name: tls
              secret: {secretName: cyclicdask-tls, defaultMode: 288}
