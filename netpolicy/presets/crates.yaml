# Rust crates, through the sparse index.
readers: the operators of crates.io, and anyone, through its public download counts
allow:
  - host: index.crates.io
    access: read
    ports: [443]
    grammar: ["/??/??/*", "/3/?/*", /2/*, /1/*, /config.json]
  - host: static.crates.io
    access: read
    ports: [443]
    grammar: [/crates/*/*/download, /crates/*/*.crate]
mirror:
  # A mirror's index may be a git repository.
  protocol: git-fetch
mirror_grammar:
  ["{base}/config.json", "{base}/1/*", "{base}/2/*", "{base}/3/?/*", "{base}/??/??/*",
   /**/*.*.*/download, /**.crate, /**/info/refs, /**/git-upload-pack]
bases: ["", /**index, /repository/*, /nexus/repository/*, /cargo/*]
index: https://index.crates.io
lock:
  urls:
    - "https://static.crates.io/crates/{name}/{version}/download"
    - "https://static.crates.io/crates/{name}/{name}-{version}.crate"
  indexes: ["{index}/{prefix}/{lower}"]
  # A mirror's says where its downloads are.
  once: ["{index}/config.json"]
