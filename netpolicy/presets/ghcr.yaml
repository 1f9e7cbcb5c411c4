# Images from GitHub's container registry.
readers: GitHub, and anyone, through an image's public count of downloads
allow:
  - host: ghcr.io
    access: read
    ports: [443]
    protocol: oci-pull
    grammar: [/token, /v2, /v2/, /v2/**/manifests/*, /v2/**/blobs/sha*, /v2/**/tags/list,
              /v2/**/referrers/sha*]
    query: {n: any, last: any, artifactType: any}
  # The service redirects to what follows.
  - {host: pkg-containers.githubusercontent.com, access: read, ports: [443], grammar: [/**]}
mirror:
  protocol: oci-pull
  # A mirror may fetch from whichever host `ns` names.
  query: {ns: [ghcr.io], n: any, last: any, artifactType: any}
mirror_grammar:
  ["{base}/v2", "{base}/v2/", "{base}/v2/**/manifests/*", "{base}/v2/**/blobs/sha*",
   "{base}/v2/**/tags/list", "{base}/v2/**/referrers/sha*", /extensions/v2/**/signatures/sha*,
   /token, /service/token, /**v2/token, /v2/auth]
bases: ["", /artifactory/api/docker/*, /repository/*]
