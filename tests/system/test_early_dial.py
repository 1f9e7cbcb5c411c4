"""The proxy dials an inspected host while the client is still shaking hands."""
import socket
import ssl

import pytest

from test_faults import reason_of
from test_limits import hello_for
from web import Http2, Site, ask
from world import OK, wait_for

WRITE = "allow: [{host: ok.example.com, access: write}]"
READ = WRITE.replace("write", "read")


def dials(sandbox):
    return [record for record in sandbox.records() if record.get("via") == "tls"]


def test_the_server_is_verified_before_the_client_has_finished(up, serve, authority):
    def shake_hands(connection):
        with authority.server("ok.example.com").wrap_socket(connection, server_side=True):
            return dials(sandbox)

    sandbox, server = up(WRITE), serve(shake_hands, 443)
    client = sandbox.connect(port=443)
    client.sendall(hello_for("ok.example.com"))
    (logged,) = server.result()
    assert (logged["decision"], logged["address"], logged["early"]) == ("allow", OK, True)


@pytest.mark.parametrize("protocol", ["http/1.1", "h2"])
@pytest.mark.parametrize("method, body", [("GET", b""), ("POST", b"x")])
def test_the_first_request_takes_that_connection(up, secure_site, protocol, method, body):
    sandbox = up(WRITE)
    client = sandbox.secure(protocols=[protocol])
    wait_for(lambda: dials(sandbox), "the dial")
    send = Http2(client).ask if protocol == "h2" else lambda **more: ask(client, **more)
    assert send(method=method, body=body).status == 200
    assert secure_site.server.accepted == 1 and len(dials(sandbox)) == 1


@pytest.mark.parametrize("rules", [
    "{host: '*.example.com', access: read}",
    "{host: ok.example.com, access: read, max_sent: 1MB}",
    "{host: ok.example.com, access: read, lock: [urls.txt]}",
    "{host: ok.example.com, access: read, paths: [/]},"
    "{host: ok.example.com, access: write, paths: [/api], max_sent: 1MB}"])
def test_nothing_leaves_where_the_rule_bounds_what_a_server_learns(up, user, secure_site, dns,
                                                                   rules):
    user.write("urls.txt", "https://ok.example.com/\n")
    client = up(f"allow: [{rules}]").secure()
    assert ask(client, method="POST").status == 403
    assert dns.asked == [] and secure_site.server.accepted == 0
    assert ask(client).status == 200


def test_a_connection_alone_is_no_use_of_a_rule(up, user, secure_site):
    sandbox = up(READ)

    def is_unused():
        check = user.run("egress", "check", user.write("p.yaml", READ), "--log", sandbox.log)
        return "is unused" in check.stderr

    client = sandbox.secure()
    wait_for(lambda: dials(sandbox), "the dial")
    assert ask(client, method="POST").status == 403 and is_unused()
    assert ask(client).status == 200 and not is_unused()


@pytest.mark.parametrize("address, refusal", [(OK, (502, "connect-failed")),
                                              ("10.0.0.1", (403, "private-address"))])
def test_a_failed_dial_is_logged_once_and_answers_one_request(up, serve, authority, dns, address,
                                                              refusal):
    dns.records["ok.example.com"] = [address]
    sandbox = up(WRITE)
    client = sandbox.secure()
    wait_for(sandbox.refusals, "the failure")
    dns.records["ok.example.com"] = [OK]
    serve(Site(authority.server("ok.example.com")), 443)
    assert reason_of(ask(client)) == refusal and sandbox.refusals() == [refusal[1]]
    wait_for(lambda: ask(sandbox.secure()).status == 200, "another try")


def test_a_failure_is_kept_for_its_own_client_and_policy(up, serve, authority):
    sandbox = up(WRITE)
    first = sandbox.secure()
    wait_for(sandbox.refusals, "the failure")
    serve(Site(authority.server("ok.example.com")), 443)
    assert ask(sandbox.secure()).status == 200
    sandbox.reload(WRITE + "\ndeny: [no.test]")
    assert ask(first, method="POST", body=b"x").status == 200


def test_a_bad_certificate_is_told_to_the_request(up, serve, authority):
    server, sandbox = serve(Site(authority.server("other.example.com")), 443), up(WRITE)
    client = sandbox.secure()
    assert isinstance(server.result(), ssl.SSLError)
    assert reason_of(ask(client)) == (502, "bad-certificate")
    assert server.accepted == 1 and sandbox.refusals() == ["bad-certificate"]


def test_a_connection_that_no_request_takes_is_closed_before_it_can_be_stale(up, secure_site):
    client = up(WRITE).secure()
    secure_site.server.result()
    assert ask(client, method="POST", body=b"x").status == 200 and secure_site.server.accepted == 2


def test_a_demand_for_a_client_certificate_is_told_to_the_request(up, serve, authority):
    context = authority.server("ok.example.com")
    context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, ssl.TLSVersion.TLSv1_2
    server, client = serve(Site(context), 443), up(WRITE).secure()
    assert isinstance(server.result(), ssl.SSLError)
    assert b"asks for a client certificate" in ask(client).body and server.accepted == 1


def test_a_client_may_leave_in_its_handshake(up, secure_site):
    sandbox = up(WRITE)
    with sandbox.connect(port=443) as client:
        client.sendall(hello_for("ok.example.com"))
        wait_for(lambda: dials(sandbox), "the dial")
        client.shutdown(socket.SHUT_WR)
        wait_for(sandbox.refusals, "its end")
    assert ask(sandbox.secure()).status == 200 and secure_site.server.accepted == 1


@pytest.mark.parametrize("policy, decision", [(READ + "\ndeny: [no.test]", "allow"),
                                              ("allow: [no.test]", "error")])
def test_a_dial_that_is_given_up_is_logged(up, dns, policy, decision):
    dns.records["ok.example.com"] = None
    sandbox = up(READ)
    assert ask(sandbox.secure(), method="POST").status == 403
    wait_for(lambda: dns.asked, "the lookup")
    sandbox.reload(policy)
    assert [record["decision"] for record in dials(sandbox)] == [decision]
