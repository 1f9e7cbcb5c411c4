# Rust crates, through the sparse index.
allow:
  - {host: index.crates.io, access: read, ports: [443]}
  - {host: static.crates.io, access: read, ports: [443]}
