# A patch that has each node's recorder push. docs/push.md has the other options.
# A token is optional. To send one, add --token-file=/push/token below, and:
#
#   kubectl -n ctrprof create secret generic ctrprof-push --from-file=token
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ctrprof
  namespace: ctrprof
spec:
  template:
    spec:
      initContainers:
        - name: recorder
          args:
            - start
            - node
            - --foreground
            - --pyroscope=http://pyroscope.pyroscope:4040 # or --otlp=http://COLLECTOR:4318
          volumeMounts:
            - name: push
              mountPath: /push
              readOnly: true
      volumes:
        - name: push
          secret:
            secretName: ctrprof-push
            optional: true
