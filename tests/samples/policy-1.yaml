version: 1
allow:
  - ok.example.com
  - "*.cdn.example.org"
  - {host: browser.example.com, ech: allow}
  - host: db.example.com
    access: tcp
    ports: [5432]
    resolves_to: [10.2.0.0/24]
  - {cidr: 10.7.0.0/24, access: tcp, ports: [6379]}
deny: [bad.cdn.example.org, 10.7.0.9]
pinned: {ipv4: 100.80.0.0/16, ipv6: "fd12:3456::/64"}
