/* The presets' grammars, against paths that clients fetch and paths that they have no use for. */
#include "tests/unit/unit.h"

#include "netpolicy/path.h"
#include "netpolicy/presets/preset.h"

#define MIRROR "mirror.test"

/* A preset, one of its own hosts or else NULL for a mirror with no base, and paths. */
static const char *const downloads[][3] = {
    {"pypi", NULL,
     "/simple/demo/ /demo-1-py3-none-any.whl /f/d.whl.metadata /repository/p/simple/api/ /demo/ "
     "/artifactory/api/pypi/r/simple/security/ /root/pypi/+simple/pip/ /api/ /pypi/d/1/json "
     "/root/pypi/+f/a/b/d-1.tar.gz /api/v4/groups/1/-/packages/pypi/simple/d/ /p/r/simple/d/ "
     "/api/v4/projects/g%2Fp/packages/pypi/files/a/d.whl /web/simple/d/ "
     "/o/p/_packaging/f/pypi/download/d/1/d-1.whl"},
    {"pypi", "pypi.org", "/simple/pip/ /pypi/d/1.0/json"},
    {"npm", NULL,
     "/@s%2Fdemo /demo.tgz /@s%2Fdemo/-/demo-1.0.0.tgz /- /-/-/--0.0.1.tgz /catalog /api /service "
     "/api/-/api-1.0.0.tgz /pnpm/latest /yarn/1.22.22 /@yarnpkg/cli-dist/4.1.0 /npm/r/d "
     "/repository/n/@s%2Fd /artifactory/api/npm/r/security /my-project/r/d /-/npm/v1/keys "
     "/api/v4/projects/g%2Fp/packages/npm/@s%2Fd /o/p/_packaging/f/npm/registry/d "
     "/pulp/content/npm/foo/d /download/@o/d/1.0.0/abc /-/package/@s%2Fd/dist-tags "
     "/admin /admin/-/admin-1.0.0.tgz"},
    {"crates", NULL,
     "/index/config.json /index/de/mo/demo /demo/1.0.0/download /app/origin/info/refs /3/a/api "
     "/artifactory/api/cargo/r/index/se/rd/serde "
     "/artifactory/api/cargo/r/v1/crates/d/1.0.0+x/download"},
    {"crates", "index.crates.io", "/config.json /1/a /2/ab /3/a/abc /se/rd/serde"},
    {"go", NULL,
     "/k8s.io/api/storage/v1/@v/list /a.test/%21demo/@v/v1.0.0.zip /sumdb/sum.golang.org/supported "
     "/artifactory/api/go/r/sumdb/sum.golang.org/tile/8/0/x001/234.p/5"},
    {"go", "proxy.golang.org",
     "/golang.org/toolchain/@v/v0.0.1-go1.22.0.linux-amd64.zip /a.test/x/@latest"},
    {"go", "sum.golang.org", "/lookup/a.test/x@v1.0.0 /tile/8/0/x001/234.p/5"},
    {"maven", NULL,
     "/junit/junit/4/junit-4.pom.sha1 /artifactory/libs/com/g/protoc/3/protoc-3-linux.exe "
     "/r/org/x/maven-metadata.xml.md5 /.meta/prefixes.txt /repository/m/org/x/ "
     "/r/o/n/1/ivys/ivy.xml"},
    {"alpine", NULL, "/alpine/v3.20/main/x86_64/APKINDEX.tar.gz /x86_64/a-1-r0.apk"},
    {"apt", NULL,
     "/InRelease /Release.gpg /Packages /Packages.xz /en /en.lz4 /demo_1%2Bb1.deb /a/b.udeb "
     "/debian/dists/s/main/binary-all/by-hash/SHA256/ab /d/Packages.diff/Index "
     "/d/pool/main/a/a.orig.tar.gz /core:/stable:/v1.30/deb/InRelease"},
    {"conda", NULL,
     "/c/noarch/repodata.json.zst /c/noarch/repodata_shards.msgpack.zst /c/notices.json "
     "/noarch/current_repodata.json /c/noarch/repodata.jlap /c/noarch/shards/ab.msgpack.zst "
     "/c/noarch/d.conda"},
    {"rubygems", NULL,
     "/versions /info/rails /repository/g/info/ /artifactory/api/gems/r/versions /gems/a-1.gem "
     "/quick/Marshal.4.8/a-1.gemspec.rz /prerelease_specs.4.8.gz "
     "/artifactory/api/gems/r/api/v1/dependencies"},
    {"github", NULL,
     "/app/origin/info/refs /app/origin/git-upload-pack /o/r/archive/refs/tags/v1.tar.gz"},
    {"github", "api.github.com",
     "/repos/o/r/tarball/ /repos/o/r/commits/refs/pull/1/head /repos/o/r/releases/assets/1"},
    {"docker-hub", NULL,
     "/v2/ /v2/app/manifests/1 /v2/a/b/blobs/sha256:ab /service/token /v2/a/tags/list"},
    {"ghcr", NULL, "/v2/ /token /v2/o/app/manifests/1 /v2/o/app/referrers/sha256:ab"},
    {"huggingface", "huggingface.co",
     "/gpt2/resolve/main/a.json /datasets/o/d/resolve/refs%2Fpr%2F1/a/b /api/models/gpt2/tree/main "
     "/api/models/o/m/revision/main /api/datasets/o/d/tree/ab/a%2Fb"},
    {"huggingface", NULL,
     "/artifactory/api/huggingfaceml/r/api/models/o/m/revision/main /o/m/resolve/main/a"},
};

static const char admin_apis[] =
    "/service/rest/v1/security/users /service/rest/v1/security/users/ /service/rest/v1/x;a.whl "
    "/service%2Frest/v1/a.tgz /SERVICE/rest/a.jar /artifactory/api/security/users "
    "/artifactory/api/repositories /api/system/ping /artifactory/api/storage/r/a/b/1/b-1.jar "
    "/artifactory/api/storageinfo /api/v2.0/users /+api /+status /root/pypi/+api /-/whoami "
    "/-%2Fwhoami /-/npm/v1/tokens /-/npm/v1/user /-/user/org.couchdb.user:a /admin/users "
    "/-/verdaccio/data/packages /v2/_catalog /api/v4/users /api/v4/users/ /pulp/api/v3/users/ "
    "/api/v4/projects/1/variables /api/v4/projects/1/export/download /o/_apis/projects "
    "/api/v4/projects/1/repository/archive.zip /v2/app/blobs/uploads/";

static void check_paths(const char *preset, const char *host, const char *paths, bool wanted)
{
    struct policy policy;
    struct target target;
    assert_row(preset_load(&policy, preset), preset);
    assert_true(target_parse(&target, host, strlen(host), 443));
    const struct rule *rule = policy_decide(&policy, &target).rule;
    assert_non_null(rule);
    AUTO_FREE char *copy = xstrdup(paths);
    for (char *rest = copy, *path; (path = strsep(&rest, " "));) {
        AUTO_FREE char *normal = path_normalise(path, strlen(path));
        AUTO_FREE char *row = xformat("%s %s", preset, path);
        assert_row(path_in_grammar(&rule->grammar, normal) == wanted, row);
    }
    policy_free(&policy);
}

TEST(downloads_pass_and_a_mirrors_admin_apis_do_not)
{
    for (size_t i = 0; i < COUNT(downloads); i++) {
        const char *name = downloads[i][0], *host = downloads[i][1];
        AUTO_FREE char *mirror = xformat("%s=" MIRROR, name);
        check_paths(host ? name : mirror, host ? host : MIRROR, downloads[i][2], true);
        if (!host)
            check_paths(mirror, MIRROR, admin_apis, false);
    }
}

TEST(a_url_inside_a_path_is_refused_however_it_is_spelled)
{
    check_paths("apt=" MIRROR, MIRROR, "/no.test/a.deb", true);
    check_paths("apt=" MIRROR, MIRROR,
                "/https://no.test/a.deb /HTTP:/no.test/a.deb /ftp://no.test/a.deb "
                "/https%3A%2F%2Fno.test/a.deb /https%253A%252F%252Fno.test/a.deb "
                "/https:%5C%5Cno.test/a.deb",
                false);
}

TEST(a_base_takes_the_place_of_the_usual_ones)
{
    const char *preset = "pypi=https://" MIRROR "/odd/index/";
    check_paths(preset, MIRROR, "/odd/index/demo/ /files/d-1.tar.gz", true);
    check_paths(preset, MIRROR, "/simple/demo/ /odd/index/a/b/", false);
    check_paths("pypi=" MIRROR, MIRROR, "/odd/index/demo/", false);
    check_paths("maven=" MIRROR "/", MIRROR, "/anything", false);
}

RUN_TESTS(T(downloads_pass_and_a_mirrors_admin_apis_do_not),
          T(a_url_inside_a_path_is_refused_however_it_is_spelled),
          T(a_base_takes_the_place_of_the_usual_ones))
