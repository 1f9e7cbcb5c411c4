version: v1
services:
  - name: builder
    project: ci
    action: enforce
    allowed_domains:
      - files.example.com
      - "*.cdn.example.org"
  - name: mailer
    project: mail
    action: enforce
    allowed_domains: [mail.example.com]
global_allow_list: [api.example.com]
global_deny_list: [bad.cdn.example.org]
