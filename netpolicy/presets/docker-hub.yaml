# Images from Docker Hub, with its token service and the stores that it redirects to.
allow:
  - {host: registry-1.docker.io, access: read, ports: [443], protocol: oci-pull}
  - {host: auth.docker.io, access: read, ports: [443], paths: [/token]}
  - {host: production.cloudflare.docker.com, access: read, ports: [443]}
  - {host: production.cloudfront.docker.com, access: read, ports: [443]}
