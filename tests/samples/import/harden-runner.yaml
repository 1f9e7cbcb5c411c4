on: push
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: step-security/harden-runner@v2
        with:
          egress-policy: block
          allowed-endpoints: >
            files.example.com:443
            files.example.com:80
            api.example.com
            *.cdn.example.org:443
            git.example.com:22
      - run: make
