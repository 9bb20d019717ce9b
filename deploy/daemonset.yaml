# A recorder on every node, and `ctrprof serve` in front of it. kustomization.yaml says how to apply it.
# It is meant to work as it is on the usual nodes. docs/kubernetes.md says how to tighten it for yours.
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
      annotations:
        kubectl.kubernetes.io/default-container: recorder
    spec:
      # To open other pods' programs, and through the first process the node's cgroups and the
      # runtime's names for containers. Nothing of the node needs mounting.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      initContainers:
        - name: recorder
          restartPolicy: Always # a sidecar: it starts before the server, and stops after it
          image: localhost/ctrprof:latest
          imagePullPolicy: IfNotPresent
          args: [start, node, --foreground]
          env:
            - name: CTRPROF_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          # Both fail unless the daemon stores new samples when it is asked.
          startupProbe:
            exec:
              command: [/ctrprof, record, --attach, node, --since, 5s, -q, -o, /dev/null]
            periodSeconds: 2
            timeoutSeconds: 30
            failureThreshold: 150
          livenessProbe:
            exec:
              command: [/ctrprof, record, --attach, node, --since, 5s, -q, -o, /dev/null]
            periodSeconds: 60
            timeoutSeconds: 30
          resources:
            requests:
              cpu: 25m
              memory: 128Mi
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
                - SETUID # with the next: so that the parsers and the pusher run as nobody
                - SETGID
                - KILL # to end a parser that hangs
                - SYS_NICE # to open a short-lived container's files in time on a busy node
                - IPC_LOCK # to map perf rings when other profilers have used up root's allowance
                - SYS_RESOURCE # before Linux 5.11: to lift the limit on BPF maps' memory
                - SYS_ADMIN # to mount bpffs; for perf events on Debian, Ubuntu and CRI-O up to 1.35.0
          volumeMounts:
            - name: store
              mountPath: /var/lib/ctrprof
            - name: run
              mountPath: /run/ctrprof
      containers:
        - name: ctrprof
          image: localhost/ctrprof:latest
          imagePullPolicy: IfNotPresent
          args: [serve, --attach, node, --listen, ":6464", --token-file, /secret/token]
          env:
            - name: CTRPROF_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: http
              containerPort: 6464
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 60
            timeoutSeconds: 30
          resources:
            requests:
              cpu: 5m
              memory: 16Mi
            limits:
              memory: 1Gi # a request with `since` holds that whole range
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            seccompProfile:
              type: RuntimeDefault
            seLinuxOptions:
              type: spc_t # to connect to the recorder's socket
            capabilities:
              drop: [ALL]
              add: [SETUID, SETGID] # so that the HTTP server runs as nobody
          volumeMounts:
            - name: store
              mountPath: /var/lib/ctrprof
            - name: token
              mountPath: /secret
              readOnly: true
      volumes:
        - name: store # an hour of samples, in at most 256 MiB. It goes with the pod
          emptyDir: {}
        - name: run
          emptyDir: {}
        - name: token
          secret:
            secretName: ctrprof
