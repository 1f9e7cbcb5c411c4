# Debian and Ubuntu packages, from the sources that the operator has configured.
configured_in: apt
mirror_grammar:
  [/**dists/**, /**pool/**,
   # A flat repository has its indexes and packages in any folder.
   /**Release, /**gpg, /**Packages, /**Sources, /**Contents-*, /**.diff/Index,
   /**by-hash/*/*, /**.gz, /**.xz, /**.bz2, /**.lzma, /**.lz4, /**.zst,
   /**.*deb, /**.dsc, /**.asc,
   # Its translations are named after their language alone.
   /en, /en_*, /**/en, /**/en_*]
