# Images from GitHub's container registry.
allow:
  - {host: ghcr.io, access: read, ports: [443], protocol: oci-pull}
  - {host: pkg-containers.githubusercontent.com, access: read, ports: [443]}
