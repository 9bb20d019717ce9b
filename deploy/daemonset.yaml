# `ctrprof serve` on every node. Push the image of `make image` to your registry, name it below, and:
#
#   kubectl create namespace ctrprof
#   kubectl label namespace ctrprof pod-security.kubernetes.io/enforce=privileged
#   kubectl -n ctrprof create secret generic ctrprof --from-literal=token="$(openssl rand -hex 16)"
#   kubectl apply -f daemonset.yaml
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
            allowPrivilegeEscalation: false
            seccompProfile:
              type: RuntimeDefault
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
                # - SYS_ADMIN # only where kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu
          volumeMounts:
            - name: token
              mountPath: /secret
              readOnly: true
      volumes:
        - name: token
          secret:
            secretName: ctrprof
