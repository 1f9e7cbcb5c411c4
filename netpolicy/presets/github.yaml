# Clones, source archives, release downloads and raw files from GitHub.
readers: GitHub, and any repository's owner, through its counts of clones and downloads
allow:
  - host: github.com
    access: read
    ports: [443]
    protocol: git-fetch
    grammar: [/*/*/info/refs, /*/*/git-upload-pack, /*/*/info/lfs/objects/batch,
              /*/*/archive/**, /*/*/tarball/**, /*/*/zipball/**,
              /*/*/releases/download/**, /*/*/releases/latest,
              /*/*/releases/latest/download/*, /*/*/raw/**, /*/*/blob/**, /*/*/commit/*.patch,
              /*/*/commit/*.diff]
    query: {raw: ["true", "1"]}
    headers: {accept: ["application/vnd.github*"]}
  - host: api.github.com
    access: read
    ports: [443]
    grammar: [/repos/*/*, /repos/*/*/commits/**, /repos/*/*/tarball, /repos/*/*/tarball/**,
              /repos/*/*/zipball, /repos/*/*/zipball/**, /repos/*/*/releases,
              /repos/*/*/releases/**, /repos/*/*/tags, /repos/*/*/contents/**]
    query: {ref: any, page: any, per_page: any}
    headers: {accept: ["application/vnd.github*"]}
  - host: codeload.github.com
    access: read
    ports: [443]
    grammar: [/*/*/tar.gz/**, /*/*/zip/**, /*/*/legacy.tar.gz/**, /*/*/legacy.zip/**]
  - host: raw.githubusercontent.com
    access: read
    ports: [443]
    grammar: [/*/*/*/**]
    headers: {accept: ["application/vnd.github*"]}
  # The service redirects to what follows.
  - {host: objects.githubusercontent.com, access: read, ports: [443], grammar: [/**]}
  - {host: release-assets.githubusercontent.com, access: read, ports: [443], grammar: [/**]}
  - {host: github-cloud.githubusercontent.com, access: read, ports: [443], grammar: [/**]}
mirror:
  protocol: git-fetch
  headers: {accept: ["application/vnd.github*"]}
mirror_grammar:
  [/**/info/refs, /**/git-upload-pack, /**/info/lfs/objects/batch,
   /**/archive/**.tar.gz, /**/archive/**.zip,
   "{base}/*/*/tarball/**", "{base}/*/*/zipball/**", /**/releases/download/**,
   /**/releases/latest, /**/releases/latest/download/*, "{base}/*/*/raw/**",
   "{base}/raw/*/*/*/**", /**repos/*/*/commits/**, /**repos/*/*/contents/**,
   /**repos/*/*/releases/**, /**repos/*/*/tarball/**, /**repos/*/*/zipball/**]
bases: [""]
index: https://github.com
lock:
  # For a commit that a lock of npm's or Yarn's names. Each falls back on git.
  urls:
    - "https://codeload.github.com/{name}/tar.gz/{version}"
    - "{index}/{name}/archive/{version}.tar.gz"
    - "git+{index}/{name}.git#{version}"
