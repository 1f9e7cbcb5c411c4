"""`grammar` and `protocol: go-modules`, judged by what the server receives."""
import pytest

from test_lock import empty, get, paths_seen, redirect, statuses
from test_read import READ, reason
from web import ask

GRAMMAR = READ % ", grammar: ['/**.whl', '/?/*/', '!/admin/**', '!/a/keys']"
GO = READ % ", protocol: go-modules"
LOOKUP = "/sumdb/sum.golang.org/lookup"


def test_no_spelling_leads_out_of_a_grammar(up, secure_site):
    secure_site.routes[None] = empty
    connection = up(GRAMMAR).secure()
    for path in ["/a.txt", "/ab/c/", "/admin/a.whl", "/Admin/a.whl", "/%61dmin/a.whl",
                 "//admin/a.whl", "/x/../admin/a.whl", "/x/..%2fadmin/a.whl", "/x/..;/admin/a.whl",
                 "/admin;x/a.whl", "/admin%2fa.whl", "/admin\\a.whl", "/%2561dmin/a.whl",
                 "/.;/admin/a.whl", "/.%2fadmin/a.whl", "/%252e/admin/a.whl", "/;%2fx/admin/a.whl",
                 "/a/keys/", "/keys;.whl", "/keys%3f.whl", "/keys%23.whl", "/keys%00.whl",
                 "/https://no.test/a.whl", "/https:%2fno.test/a.whl", "/;%2fx/admin%2fa.whl"]:
        assert reason(ask(connection, path)) == (403, "not-a-download"), path
    assert secure_site.requests == []
    for path in "/x/../%61.whl", "/a/b/", "/x/admin/a%2bb.whl":
        assert ask(connection, path).status == 200
    assert paths_seen(secure_site) == ["/a.whl", "/a/b/", "/x/admin/a%2Bb.whl"]


@pytest.mark.parametrize("target, status", [("/blob/1", 200), ("/admin/1", 403),
                                            ("/fetch/https://no.test/", 403)])
def test_a_redirect_may_leave_the_grammar_but_not_for_what_it_excludes(up, secure_site, target,
                                                                       status):
    secure_site.routes["/a.whl"] = redirect(target)
    assert statuses(up(GRAMMAR), target, "/a.whl", target) == [403, 302, status]


def test_a_reload_that_changes_nothing_cuts_nothing(up, secure_site):
    policy = READ % (", grammar: [/*, '!/b'], query: {a: [b, c*]}, headers: {x-a: [b]}, "
                     "protocol: go-modules")
    sandbox = up(policy)
    connection = sandbox.secure()
    sandbox.reload(policy)
    assert ask(connection, "/a?a=cd").status == 200
    sandbox.reload(policy.replace("c*", "c"))
    assert sandbox.refusals() == ["revoked"]


def test_the_module_proxy_is_told_to_fetch_nothing(up, secure_site):
    sandbox = up(READ % ", protocol: go-modules, headers: [disable-module-fetch]")
    get(sandbox, "/no.test/a/@v/list", Disable_Module_Fetch="false")
    assert secure_site.requests[0].headers.get_all("Disable-Module-Fetch") == ["true"]


@pytest.mark.parametrize("file, answer, status", [
    ("v1.0.0.mod", empty, 200), ("v1.0.0.zip", redirect("/store/0a1b?sig=1"), 200),
    ("v1.0.1.mod", empty, 403), ("v1.0.0.mod", lambda h: h.reply(b"", 404), 403),
    ("v1.0.0.mod", redirect("/login"), 403),
    ("v1.0.0.zip", redirect("/login?next=%2Fno.test%2Fa%2F%40v%2Fv1.0.0.zip"), 403),
    ("v1.0.0.zip", redirect("https://ok.example.com/no.test/a/@v/v1.0.0.zip", 301), 403)])
def test_only_a_version_that_was_served_is_looked_up(up, secure_site, file, answer, status):
    secure_site.routes[f"/no.test/a/@v/{file}"] = answer
    sandbox, lookups = up(GO), ["/lookup/no.test/a@v1.0.0", f"{LOOKUP}/no.test/a@v1.0.0"]
    assert reason(get(sandbox, lookups[0])) == (403, "module-not-cached")
    get(sandbox, f"/no.test/a/@v/{file}")
    assert statuses(sandbox, *lookups) == [status] * 2
    assert secure_site.saw("lookup") == (status == 200)


def test_no_spelling_hides_a_lookup(up, secure_site):
    sandbox = up(GO)
    assert get(sandbox, "/sumdb/sum.golang.org/tile/8/0/1").status == 200
    for start in ["/%6cookup", "/%256cookup", "//lookup", "/Lookup", "/lookup;x", "/x/../lookup",
                  "/x/..%2flookup", "/.%2flookup", f"{LOOKUP};x", "/sumdb;x/a/lookup"]:
        assert reason(get(sandbox, f"{start}/no.test/a@v1.0.0")) == (403, "module-not-cached")
    assert len(secure_site.requests) == 1
