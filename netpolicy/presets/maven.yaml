# Maven Central.
allow:
  - {host: repo.maven.apache.org, access: read, ports: [443]}
  - {host: repo1.maven.org, access: read, ports: [443]}
