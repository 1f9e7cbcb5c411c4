# Witnesses for `canary live`: one on each node, and one pod as the neighbour. Replace each
# egress:latest with the sidecar's image, in a registry of yours. They wait for the secret:
#
#     kubectl create secret generic witness -n canary-witness --from-file=witness.secret
#
# docs/guides/real-deployment.md explains it.
apiVersion: v1
kind: Namespace
metadata:
  name: canary-witness
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node, namespace: canary-witness}
spec:
  selector:
    matchLabels: {witness: node}
  template:
    metadata:
      labels: {witness: node}
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      tolerations: [{operator: Exists}]
      containers:
        - name: witness
          image: egress:latest
          imagePullPolicy: IfNotPresent
          command: [canary, witness, --secret=/secret/witness.secret, --role=node]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # It gives these up, and root, once its sockets are open.
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW, SETGID, SETUID]}
          volumeMounts: [{name: secret, mountPath: /secret, readOnly: true}]
      volumes: [{name: secret, secret: {secretName: witness, defaultMode: 0400}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: neighbour
  namespace: canary-witness
  labels: {witness: neighbour}
spec:
  automountServiceAccountToken: false
  containers:
    - name: witness
      image: egress:latest
      imagePullPolicy: IfNotPresent
      command: [canary, witness, --secret=/secret/witness.secret, --role=neighbour]
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW, SETGID, SETUID]}
      volumeMounts: [{name: secret, mountPath: /secret, readOnly: true}]
  volumes: [{name: secret, secret: {secretName: witness, defaultMode: 0400}}]
