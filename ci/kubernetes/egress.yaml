# Installs the CNI plugin on every node. docs/runners/kubernetes.md explains it.
apiVersion: v1
kind: Namespace
metadata:
  name: egress-system
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: policies, namespace: egress-system}
data:
  # For pods with the annotation egress-canary/policy: example
  example.yaml: |
    version: 1
    allow:
      - {host: ok.example.com, access: read}
      - {host: neighbour.default.svc.cluster.local, access: tcp, ports: [8080], resolves_to: [10.0.0.0/8]}
    inbound:
      - {port: 8080, from: [10.0.0.0/8]}
  # For every pod of the namespace "untrusted"
  namespace.untrusted.yaml: |
    version: 1
    allow: [ok.example.com]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: egress, namespace: egress-system}
spec:
  selector:
    matchLabels: {app: egress}
  template:
    metadata:
      labels: {app: egress}
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: install
          image: egress:latest # the sidecar image, in a registry of yours
          imagePullPolicy: IfNotPresent
          command: [egress-node, --log=/var/log/egress.jsonl]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          readinessProbe:
            exec: {command: [test, -f, /run/ready]}
            periodSeconds: 2
          volumeMounts:
            - {name: policies, mountPath: /policies, readOnly: true}
            - {name: programs, mountPath: /host/opt/egress}
            - {name: plugins, mountPath: /host/opt/cni/bin}
            - {name: networks, mountPath: /host/etc/cni/net.d}
            - {name: settings, mountPath: /host/etc/egress}
      volumes:
        - {name: policies, configMap: {name: policies}}
        - {name: programs, hostPath: {path: /opt/egress, type: DirectoryOrCreate}}
        - {name: plugins, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: networks, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
        - {name: settings, hostPath: {path: /etc/egress, type: DirectoryOrCreate}}
