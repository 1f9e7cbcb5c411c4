# A workload that reaches only what policy.yaml allows. docs/runners/compose.md explains it.
services:
  # Holds the network namespace that the workload joins. Docker gives it no link.
  fence:
    image: egress:latest
    command: [sleep, infinity]
    stop_signal: SIGKILL
    network_mode: none
    cap_drop: [ALL]

  # Fences that namespace, and dials from the project's ordinary network.
  egress:
    image: egress:latest
    command: [egress-sidecar, --policy, /policy.yaml, --log, /log/audit.jsonl]
    pid: service:fence
    cap_add: [SYS_ADMIN, NET_ADMIN]
    security_opt: [apparmor=unconfined]
    volumes: [./policy.yaml:/policy.yaml:ro, trust:/trust, log:/log]
    healthcheck:
      test: [CMD, test, -f, /run/ready]
      interval: 1s

  workload:
    image: ${WORKLOAD_IMAGE:?name your image in WORKLOAD_IMAGE}
    network_mode: service:fence
    depends_on:
      egress: {condition: service_healthy}
    volumes: [trust:/trust:ro]
    environment:
      SSL_CERT_FILE: /trust/ca-bundle.pem
      CURL_CA_BUNDLE: /trust/ca-bundle.pem
      GIT_SSL_CAINFO: /trust/ca-bundle.pem
      NODE_EXTRA_CA_CERTS: /trust/ca-bundle.pem
      PIP_CERT: /trust/ca-bundle.pem
      REQUESTS_CA_BUNDLE: /trust/ca-bundle.pem

volumes:
  trust:
  log:
