# Python packages, for pip and uv.
allow:
  - {host: pypi.org, access: read, ports: [443]}
  - {host: files.pythonhosted.org, access: read, ports: [443]}
