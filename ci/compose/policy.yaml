version: 1
allow:
  - {host: ok.example.com, access: read}
