proxy:
  https_listen: ":443"
  upstream_deny_cidrs: [192.175.48.64/26]
transforms:
  - name: allowlist
    config:
      domains:
        - files.example.com
        - "*.cdn.example.org"
      rules:
        - {host: api.example.com, methods: [POST], paths: [/v1/*]}
        - {host: api.example.com, methods: [POST], paths: [/v2/*/status]}
