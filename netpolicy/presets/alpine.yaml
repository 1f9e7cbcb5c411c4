# Alpine Linux packages.
allow:
  - {host: dl-cdn.alpinelinux.org, access: read, ports: [80, 443]}
