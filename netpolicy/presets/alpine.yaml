# Alpine Linux packages.
readers: the operators of Alpine's CDN
allow:
  - {host: dl-cdn.alpinelinux.org, access: read, ports: [80, 443], grammar: [/alpine/**]}
mirror_grammar:
  [/**/APKINDEX.tar.gz, /**.adb, /**.apk, /**.rsa.pub, /**/releases/*/alpine-*,
   /**/releases/*/latest-releases.yaml, /**/releases/*/netboot*/*]
