# Images from Docker Hub, with its token service and the stores that it redirects to.
readers: Docker, and anyone, through an image's public count of pulls
allow:
  - host: registry-1.docker.io
    access: read
    ports: [443]
    protocol: oci-pull
    grammar: [/v2, /v2/, /v2/**/manifests/*, /v2/**/blobs/sha*, /v2/**/tags/list,
              /v2/**/referrers/sha*]
    query: {n: any, last: any, artifactType: any}
  - {host: auth.docker.io, access: read, ports: [443], grammar: [/token]}
  # The service redirects to what follows.
  - {host: production.cloudflare.docker.com, access: read, ports: [443], grammar: [/**]}
  - {host: production.cloudfront.docker.com, access: read, ports: [443], grammar: [/**]}
  - host: docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com
    access: read
    ports: [443]
    grammar: [/**]
mirror:
  protocol: oci-pull
  # A mirror may fetch from whichever host `ns` names.
  query: {ns: [docker.io, registry-1.docker.io], n: any, last: any, artifactType: any}
mirror_grammar:
  ["{base}/v2", "{base}/v2/", "{base}/v2/**/manifests/*", "{base}/v2/**/blobs/sha*",
   "{base}/v2/**/tags/list", "{base}/v2/**/referrers/sha*", /extensions/v2/**/signatures/sha*,
   /token, /service/token, /**v2/token, /v2/auth]
bases: ["", /artifactory/api/docker/*, /repository/*]
