apiVersion: v1
kind: Namespace
metadata:
  name: ctrprof
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# What `kubectl ctrprof` needs here. Whoever has this role can act as root on every node:
#
#   kubectl -n ctrprof create rolebinding alice --role ctrprof-user --user alice
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ctrprof-user
  namespace: ctrprof
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
