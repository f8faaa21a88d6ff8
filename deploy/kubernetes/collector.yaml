apiVersion: v1
kind: Service
metadata:
  name: clfleet
spec:
  selector: {app: clfleet-collector}
  ports:
    - {name: grpc, port: 7470}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: clfleet-collector
spec:
  serviceName: clfleet
  # DuckDB allows one process.
  replicas: 1
  selector:
    matchLabels: {app: clfleet-collector}
  template:
    metadata:
      labels: {app: clfleet-collector}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7470
        fsGroup: 7470
        # Else each start would open the keys to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: clfleet:latest
          imagePullPolicy: IfNotPresent
          args: [collector, serve, --advertise, "clfleet:7470", --metrics, ":7472"]
          ports:
            - {name: grpc, containerPort: 7470}
            - {name: metrics, containerPort: 7472}
          # Kubernetes's own gRPC probe does not speak TLS.
          readinessProbe:
            httpGet: {port: metrics, path: /metrics}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
