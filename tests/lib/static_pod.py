"""static_pod.py DAEMONSET SECRET-DIRECTORY: its pod, for a kubelet with no API server or CNI."""

import json
import sys

import yaml

with open(sys.argv[1], encoding="utf-8") as file:
    daemon_set = yaml.safe_load(file)
spec = daemon_set["spec"]["template"]["spec"]
spec["hostNetwork"] = True
for volume in spec["volumes"]:
    del volume["secret"]
    volume["hostPath"] = {"path": sys.argv[2]}
json.dump(
    {"apiVersion": "v1", "kind": "Pod", "metadata": daemon_set["metadata"], "spec": spec},
    sys.stdout,
)
