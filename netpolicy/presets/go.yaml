# Go modules and their checksums. The proxy redirects to a store for large modules.
allow:
  - {host: proxy.golang.org, access: read, ports: [443]}
  - {host: sum.golang.org, access: read, ports: [443]}
  - {host: storage.googleapis.com, access: read, ports: [443], paths: [/proxy-golang-org-prod/**]}
