"""Real servers on the test internet: nginx, git's HTTP backend and a container registry."""
import base64
import contextlib
import json
import os
import ssl
import subprocess
import time

from product import REPOSITORY
from world import INTERNET, OK, inside, sh, wait_for

SERVERS = REPOSITORY / "build/servers/usr"
BACKEND = 8000


@contextlib.contextmanager
def daemon(argv, port):
    with inside(INTERNET):
        process = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
    try:
        wait_for(lambda: f":{port} " in sh("ss", "-N", "internet", "-ltn"), argv[0])
        yield
    finally:
        process.terminate()
        process.wait(20)


@contextlib.contextmanager
def nginx(folder, certificate, locations="", http2=True):
    """Serves folder/www, and gives a function that reads its log. /app/ goes to port BACKEND."""
    (folder / "www").mkdir(parents=True, exist_ok=True)
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in
                        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/pid; events {{}}
        http {{
            {temporary}
            log_format seen '$connection $status $request';
            access_log {folder}/access.log seen;
            types {{ text/html html; text/css css; }}
            client_max_body_size 0;
            client_body_buffer_size 1m; proxy_request_buffering off; proxy_buffering off;
            proxy_http_version 1.1; proxy_set_header Host $host;
            server {{
                listen {OK}:80; listen {OK}:443 ssl {"http2" if http2 else ""};
                ssl_certificate {certificate}; ssl_certificate_key {certificate};
                root {folder}/www;
                location /app/ {{ proxy_pass http://{OK}:{BACKEND}; }}
                {locations}
            }}
        }}""")
    with daemon([SERVERS / "sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"], 443):
        yield lambda: (folder / "access.log").read_text().splitlines()


def git_backend(root):
    """A route for web.Site that runs `git http-backend` on the repositories under /app."""
    def route(handler):
        path, _, query = handler.path.partition("?")
        output = subprocess.run(
            ["git", "http-backend"], input=handler.body, stdout=subprocess.PIPE, timeout=60, env={
                "GIT_PROJECT_ROOT": root, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "anyone",
                "PATH_INFO": path.removeprefix("/app"), "QUERY_STRING": query,
                "REQUEST_METHOD": handler.command, "PATH": os.defpath,
                "GIT_PROTOCOL": handler.headers["Git-Protocol"] or "",
                "CONTENT_TYPE": handler.headers["Content-Type"] or "",
                "HTTP_CONTENT_ENCODING": handler.headers["Content-Encoding"] or ""}).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        handler.reply(body, int(fields.pop("Status", "200")[:3]), **fields)
    return route


@contextlib.contextmanager
def registry(folder):
    """A registry on port 5000 that wants tokens, and redirects to cdn.example.com for its blobs.

    Gives a route for web.Site that plays its token service, and grants whatever is asked.
    """
    key, certificate = folder / "token.key", folder / "token.pem"
    sh("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tokens",
       "-keyout", key, "-out", certificate, stderr=subprocess.DEVNULL)
    (folder / "registry.json").write_text(json.dumps({
        "version": "0.1", "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(folder / "www")}},
        "middleware": {"storage": [
            {"name": "redirect", "options": {"baseurl": "https://cdn.example.com"}}]},
        "http": {"addr": f"{OK}:5000", "secret": "x", "relativeurls": True},
        "auth": {"token": {"realm": "https://auth.example.com/app/token", "service": "registry",
                           "issuer": "tokens", "rootcertbundle": str(certificate)}}}))

    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    def issue(handler):
        chain = base64.b64encode(ssl.PEM_cert_to_DER_cert(certificate.read_text())).decode()
        claims = {"iss": "tokens", "aud": "registry", "exp": int(time.time()) + 600, "access": [
            {"type": "repository", "name": "app", "actions": ["pull", "push"]}]}
        signed = b".".join(encode(json.dumps(part).encode())
                           for part in [{"alg": "RS256", "typ": "JWT", "x5c": [chain]}, claims])
        signature = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", key],
                                            input=signed)
        handler.reply(json.dumps({"token": (signed + b"." + encode(signature)).decode()}).encode())

    with daemon([SERVERS / "bin/docker-registry", "serve", folder / "registry.json"], 5000):
        yield issue
