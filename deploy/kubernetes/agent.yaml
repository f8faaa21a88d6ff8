# Needs a secret with a join string, which must be valid whenever a new node is to join:
#   kubectl exec clfleet-collector-0 -- collector invite --ttl 52w |
#       kubectl create secret generic clfleet-join --from-file=string=/dev/stdin
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: clfleet-agent
spec:
  selector:
    matchLabels: {app: clfleet-agent}
  template:
    metadata:
      labels: {app: clfleet-agent}
    spec:
      # For nodes with no NVIDIA GPU, drop this and the two variables that name NVIDIA.
      runtimeClassName: nvidia
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsUser: 7470
        runAsGroup: 7470
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The state is on the node, so that a new pod is the same host. Such a folder is root's.
        - name: own-state
          image: clfleet:latest
          imagePullPolicy: IfNotPresent
          args: [chown, "7470:7470", /data]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: state, mountPath: /data}
      containers:
        - name: agent
          image: clfleet:latest
          imagePullPolicy: IfNotPresent
          args: [sh, -c, 'agent join - --name "$NODE" </join/string && exec agent serve']
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            # It sees every GPU and reserves none, since it waits while another pod uses one.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: OCL_ICD_FILENAMES, value: libnvidia-opencl.so.1}
          resources:
            # A limit on the CPU would be measured as the CPU's speed.
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /data}
            - {name: join, mountPath: /join, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: state
          hostPath: {path: /var/lib/clfleet/pod, type: DirectoryOrCreate}
        - name: join
          secret: {secretName: clfleet-join}
        - name: tmp
          emptyDir: {}
