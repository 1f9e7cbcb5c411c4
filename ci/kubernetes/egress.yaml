# Installs the CNI plugin on every node, and admits no pod that could run without the fence that it
# asks for. Replace each egress:latest with the sidecar's image, in a registry of yours.
# docs/runners/kubernetes.md explains it.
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: egress}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  variables:
    - name: image
      expression: "'egress:latest'"
    - name: choice
      expression: object.metadata.?annotations[?'egress-canary/policy']
    - name: namespaceHasPolicy
      expression: >-
        params != null && ('namespace.' + request.namespace + '.yaml') in params.?data.orValue({})
    - name: fenced
      expression: >-
        variables.choice.hasValue() || variables.namespaceHasPolicy ||
        namespaceObject.metadata.?labels[?'egress-canary/fenced'].hasValue()
    - name: creating
      expression: variables.fenced && request.operation == 'CREATE'
    - name: debugging
      expression: variables.fenced && request.?subResource.orValue('') == 'ephemeralcontainers'
    # The containers that this request adds to a fenced pod.
    - name: added
      expression: >-
        variables.creating ? object.spec.?initContainers.orValue([]) + object.spec.containers :
        variables.debugging ? object.spec.?ephemeralContainers.orValue([]) : []
    - name: guard
      expression: object.spec.initContainers[0]
    # Any tag will do, so that the pods' templates outlast an upgrade.
    - name: guardHasOurImage
      expression: >-
        variables.guard.image.find('^(.*/)?[^:@]+') == variables.image.find('^(.*/)?[^:@]+')
  validations:
    - expression: >-
        !variables.creating || (
          has(object.spec.initContainers) &&
          variables.guardHasOurImage &&
          variables.guard.?command.orValue([]) == ['egress-guard', 'pod'])
      messageExpression: >-
        'a fenced pod must check its fence before it runs. Make this its first init container: ' +
        '{name: egress-guard, image: ' + variables.image + ', command: [egress-guard, pod]}'
    # Each of these could make the guard pass, or let the pod start beside it. The exceptions are
    # for what a cluster adds to every container, to give it an identity.
    - expression: >-
        !variables.creating || !has(object.spec.initContainers) || (
          !has(variables.guard.args) &&
          !has(variables.guard.envFrom) &&
          !has(variables.guard.restartPolicy) &&
          !has(variables.guard.volumeDevices) &&
          variables.guard.terminationMessagePath == '/dev/termination-log' &&
          variables.guard.?env.orValue([]).all(e, e.name.matches('^(AWS|AZURE|KUBERNETES)_')) &&
          variables.guard.?volumeMounts.orValue([]).all(m,
            m.mountPath.matches('^/var/run/secrets/[a-z][a-z.]*/(serviceaccount|tokens)$')))
      message: >-
        a fenced pod's first init container is its guard. Give it no args, env, envFrom,
        restartPolicy, terminationMessagePath or volumes
    - expression: >-
        !variables.creating || !(variables.namespaceHasPolicy && variables.choice.orValue('') != '')
      message: >-
        the namespace requires a policy of its own. Remove the pod's annotation egress-canary/policy
    - expression: >-
        !variables.creating || !(
          object.spec.?hostNetwork.orValue(false) ||
          object.spec.?hostPID.orValue(false) ||
          object.spec.?hostIPC.orValue(false) ||
          object.spec.?volumes.orValue([]).exists(v, has(v.hostPath)))
      message: >-
        a fenced pod could get past its fence through the node. Leave out hostNetwork, hostPID,
        hostIPC and hostPath
    - expression: >-
        variables.added.all(c,
          !c.?securityContext.?privileged.orValue(false) &&
          !c.?securityContext.?capabilities.?add.orValue([]).exists(name, name.matches(
            '(?i)^(CAP_)?(ALL|SYS_(ADMIN|MODULE|RAWIO|BOOT)|NET_ADMIN|DAC_READ_SEARCH|BPF)$')))
      message: >-
        a fenced pod could get past its fence, because it is privileged. Leave out privileged, and
        the capabilities SYS_ADMIN, NET_ADMIN, SYS_MODULE, SYS_RAWIO, SYS_BOOT, DAC_READ_SEARCH
        and BPF
    - expression: >-
        variables.added.all(c, c.?securityContext.?seccompProfile.?type.orValue(
          object.spec.?securityContext.?seccompProfile.?type.orValue('Unconfined')) != 'Unconfined')
      message: >-
        a fenced pod with no seccomp profile could get past its fence by vsock. Give it
        securityContext: {seccompProfile: {type: RuntimeDefault}}
    # The kubelet starts an ephemeral container without waiting for the init containers.
    - expression: >-
        !variables.debugging || (
          has(object.spec.initContainers) &&
          variables.guard.?command.orValue([]) == ['egress-guard', 'pod'] &&
          oldObject.status.?initContainerStatuses[?0].?state.?terminated.?exitCode.orValue(1) == 0)
      message: the pod's guard has not found its fence, so no container may be added to it
    - expression: >-
        request.operation == 'CREATE' ||
        variables.choice == oldObject.metadata.?annotations[?'egress-canary/policy']
      message: >-
        a pod keeps the fence that it started with, or the lack of one. To change the annotation
        egress-canary/policy, replace the pod
    - expression: >-
        !variables.fenced || request.operation == 'CREATE' || !has(object.spec.initContainers) ||
        variables.guardHasOurImage || variables.guard.image == oldObject.spec.initContainers[0].image
      message: a fenced pod's first init container is its guard, and must keep the guard's image
---
# For annotations and labels. It needs no ConfigMap, so it holds even if that is deleted.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: egress}
spec:
  policyName: egress
  validationActions: [Deny]
---
# For the namespaces that the ConfigMap names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: egress-namespaces}
spec:
  policyName: egress
  validationActions: [Deny]
  paramRef: {name: policies, namespace: egress-system, parameterNotFoundAction: Allow}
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
      annotations:
        kubectl.kubernetes.io/default-container: install
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: install
          image: egress:latest
          imagePullPolicy: IfNotPresent
          command: [egress-node, --log=/var/log/egress.jsonl, --follow]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          readinessProbe:
            exec: {command: [test, -f, /run/ready]}
            periodSeconds: 2
            failureThreshold: 1
            timeoutSeconds: 10
          volumeMounts:
            - {name: policies, mountPath: /policies, readOnly: true}
            - {name: programs, mountPath: /host/opt/egress}
            - {name: plugins, mountPath: /host/opt/cni/bin}
            - {name: networks, mountPath: /host/etc/cni/net.d}
            - {name: settings, mountPath: /host/etc/egress}
        - name: metrics
          image: egress:latest
          imagePullPolicy: IfNotPresent
          command: [egress, metrics, --listen, "0.0.0.0:9464"]
          env: [{name: EGRESS_STATE_DIR, value: /sandboxes}]
          ports: [{name: metrics, containerPort: 9464}]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: sandboxes, mountPath: /sandboxes, readOnly: true}
      volumes:
        - {name: sandboxes, hostPath: {path: /run/egress, type: DirectoryOrCreate}}
        - {name: policies, configMap: {name: policies}}
        - {name: programs, hostPath: {path: /opt/egress, type: DirectoryOrCreate}}
        - {name: plugins, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: networks, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
        - {name: settings, hostPath: {path: /etc/egress, type: DirectoryOrCreate}}
