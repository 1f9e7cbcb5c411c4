# conda packages, from the channels that the operator has configured.
configured_in: conda
mirror_grammar:
  [/**/*repodata*.json, /**/*repodata*.json.zst, /**/*repodata*.json.bz2,
   /**/*repodata*.jlap, /**.msgpack.zst, /**.conda, /**.tar.bz2,
   /**notices.json, /**terms.json, /**channeldata.json]
