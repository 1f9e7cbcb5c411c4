# Clones, source archives and release downloads from GitHub.
allow:
  - {host: github.com, access: read, ports: [443], protocol: git-fetch}
  - {host: codeload.github.com, access: read, ports: [443]}
  - {host: objects.githubusercontent.com, access: read, ports: [443]}
  - {host: release-assets.githubusercontent.com, access: read, ports: [443]}
