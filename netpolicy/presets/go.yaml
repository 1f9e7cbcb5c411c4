# Go modules, toolchains and their checksums. The proxy redirects to a store for large modules.
readers: Google, which runs the module proxy and the checksum database
allow:
  - host: proxy.golang.org
    access: read
    ports: [443]
    protocol: go-modules
    grammar: [/**/@v/list, /**/@v/*.info, /**/@v/*.mod, /**/@v/*.zip, /**/@latest,
              /sumdb/*/supported, /sumdb/*/latest, /sumdb/*/lookup/**@*, /sumdb/*/tile/**]
  - host: sum.golang.org
    access: read
    ports: [443]
    protocol: go-modules
    grammar: [/tile/**, /latest, /lookup/**@*]
  # Anyone can have a bucket here, and unlike a grammar, `paths` binds a redirect too.
  - {host: storage.googleapis.com, access: read, ports: [443], paths: [/proxy-golang-org-prod/**]}
mirror:
  protocol: go-modules
mirror_grammar:
  [/**/@v/list, /**/@v/*.info, /**/@v/*.mod, /**/@v/*.zip, /**/@latest,
   /**sumdb/*/supported, /**sumdb/*/latest, /**sumdb/*/lookup/**@*, /**sumdb/*/tile/**]
index: https://proxy.golang.org
lock:
  urls:
    - "{index}/{name}/@v/{version}.info"
    - "{index}/{name}/@v/{version}.mod"
    - "{index}/{name}/@v/{version}.zip"
  once: ["{index}/sumdb/sum.golang.org/supported"]
