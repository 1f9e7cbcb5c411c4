# Ruby gems, for gem and Bundler.
readers: the operators of RubyGems.org, and anyone, through its public download counts
allow:
  - host: rubygems.org
    access: read
    ports: [443]
    grammar: [/versions, /names, /info/*, /gems/*.gem, /quick/Marshal.4.8/*.gemspec.rz,
              /*specs.4.8.gz, /api/v1/dependencies]
    query: {gems: any}
  - host: index.rubygems.org
    access: read
    ports: [443]
    grammar: [/versions, /names, /info/*, /gems/*.gem, /quick/Marshal.4.8/*.gemspec.rz,
              /*specs.4.8.gz, /api/v1/dependencies]
    query: {gems: any}
mirror:
  query: {gems: any}
# Bundler stops at a 403, so each index that it probes must pass, even if the mirror has none.
mirror_grammar:
  ["{base}/versions", "{base}/names", "{base}/info/*", /**.gem, /**.gemspec.rz,
   /**specs.4.8.gz, /**api/v1/dependencies]
bases: ["", /*, /*/*, /nexus/repository/*, /**api/gems/*, /**/rubygems, /pulp/content/**]
