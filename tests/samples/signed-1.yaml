# The policy of the report in signed-1/, which key-1 signed. That key is for tests only.
allow:
  - host: api.example.com
    accept: {owner: platform-security, until: 2027-06-30, reason: Prompts go to our own account.}
  - "*.cdn.example.org"
