# Python packages, for pip, uv, Poetry and PDM.
readers: PyPI's operators, and anyone, through its public download statistics
allow:
  - host: pypi.org
    access: read
    ports: [443]
    grammar: [/simple/*/, /simple/*, /simple/, /pypi/*/json, /pypi/*/*/json, /packages/**]
  - {host: files.pythonhosted.org, access: read, ports: [443], grammar: [/packages/**]}
mirror_grammar:
  ["{base}/", "{base}/*/", /**.html, /**pypi/*/json, /**pypi/*/*/json,
   /**.whl, /**.metadata, /**.zip, /**.tar, /**.tar.gz, /**.tgz, /**.tar.bz2, /**.tbz,
   /**.tar.xz, /**.txz, /**.tar.lz, /**.tlz, /**.tar.lzma]
# The last two are a static folder, and devpi's own index without its +simple.
bases: [/simple, /**/simple, /**/+simple, "/**/%2Bsimple", "", /root/pypi]
index: https://pypi.org/simple
lock:
  # pip looks for a newer version of itself.
  once: ["{index}/pip/"]
  # Poetry finds PyPI's files through the second.
  indexes: ["{index}/{name}/", "{index}/../pypi/{name}/{version}/json"]
