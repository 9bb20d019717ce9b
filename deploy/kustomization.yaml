# Push the image of `make image` to your registry, name it below, and:
#
#   kubectl apply -k deploy
#   kubectl -n ctrprof create secret generic ctrprof --from-literal=token="$(openssl rand -hex 16)"
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - daemonset.yaml
images:
  - name: localhost/ctrprof
    newName: localhost/ctrprof
    newTag: latest
# To push too, put your server's address in push.yaml, and add:
# patches: [{path: push.yaml}]
