# `ctrprof serve` on every node. Push the image of `make image` to your registry, name it below, and:
#
#   kubectl create namespace ctrprof
#   kubectl label namespace ctrprof pod-security.kubernetes.io/enforce=privileged
#   kubectl -n ctrprof create secret generic ctrprof --from-literal=token="$(openssl rand -hex 16)"
#   kubectl apply -f daemonset.yaml
#
# It is meant to work as it is on the usual nodes. docs/install.md says how to tighten it for yours.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ctrprof
  namespace: ctrprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ctrprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ctrprof
    spec:
      # To open other pods' programs, and through the first process the node's cgroups and the
      # runtime's names for containers. Nothing of the node needs mounting.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: ctrprof
          image: localhost/ctrprof:latest
          imagePullPolicy: IfNotPresent
          args: [serve, --listen, ":6464", --token-file, /secret/token, --frequency, "19"]
          ports:
            - name: http
              containerPort: 6464
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
          resources:
            requests:
              cpu: 10m
              memory: 96Mi
            limits:
              memory: 1Gi # reading a large program's debug information takes the most
          securityContext:
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            seLinuxOptions:
              type: spc_t # an ordinary container's label may not read other containers' files
            appArmorProfile:
              type: Unconfined # the default profile forbids reading the node's own processes
            capabilities:
              drop: [ALL]
              add:
                - BPF # to load the sampler
                - PERFMON # to sample every CPU
                - SYS_PTRACE # to reach other processes' files through /proc
                - DAC_READ_SEARCH # to read other users' files, and find cgroups by id
                - CHECKPOINT_RESTORE # to open libraries that were deleted or replaced
                - SETUID # with the next: so that the HTTP server and the parsers run as nobody
                - SETGID
                - KILL # to end a parser that hangs
                - SYS_NICE # to open a short-lived container's files in time on a busy node
                - IPC_LOCK # to map perf rings when other profilers have used up root's allowance
                - SYS_RESOURCE # before Linux 5.11: to lift the limit on BPF maps' memory
                - SYS_ADMIN # for perf events on Debian and Ubuntu, and under CRI-O up to 1.35.0
          volumeMounts:
            - name: token
              mountPath: /secret
              readOnly: true
      volumes:
        - name: token
          secret:
            secretName: ctrprof
