# Maven Central, for Maven, Gradle and sbt.
readers: Maven Central's operators
allow:
  - {host: repo.maven.apache.org, access: read, ports: [443], grammar: [/maven2/**]}
  - {host: repo1.maven.org, access: read, ports: [443], grammar: [/maven2/**]}
# An artifact may have any ending. The second entry is GROUP/NAME/VERSION/NAME-VERSION.ENDING.
mirror_grammar:
  ["{base}/**", /**/*/*/*-*.*, /**/maven-metadata.xml*, /**archetype-catalog.xml*,
   /**.meta/prefixes.txt*, /**.pom, /**.pom.*, /**.jar, /**.jar.*, /**/ivy.xml*]
bases: [/maven2, /repository/*, /nexus/repository/*, /artifactory/*-*, /**/_packaging/*/maven/v1]
