"""Real clients use a real S3 server, which checks each signature, with no key inside."""
import json
import os

import pytest

import daemons
from product import find_program
from test_downloads import URL, succeed
from web import ask
from world import wait_for

ID, KEY = "AKIAEGRESSTESTS00001", "kEy/0f+the/test5erver0123456789abcdefghi"
ENV = {"AWS_ACCESS_KEY_ID": ID, "AWS_SECRET_ACCESS_KEY": KEY}
AWS = "aws: {region: us-east-1, service: %s}"
RULE = "allow: [{host: ok.example.com, access: write, %s credential: {%s, %s}}]"
POLICY = RULE % ("", "env: AWS_SECRET_ACCESS_KEY", AWS % "s3")
BOTO = f"""
import boto3, botocore, io, os
def client(name):
    return boto3.client(name, endpoint_url="{URL}", region_name="us-east-1")
s3 = client("s3")
"""


@pytest.fixture
def s3(user, front, programs):
    """Runs Python with boto3 in a sandbox."""
    minio = find_program(programs, "conda/bin/minio")
    front("location / { proxy_pass http://127.0.0.1:9000; }")
    (front.folder / "data/bucket").mkdir(parents=True)
    settings = {"ROOT_USER": ID, "ROOT_PASSWORD": KEY, "UPDATE": "off", "BROWSER": "off"}

    def run(script, *flags, policy=POLICY):
        return user.run("egress", "run", "-p", user.write("../p.yaml", policy), *flags, "--",
                        "/usr/bin/python3", "-c", BOTO + script, env=ENV)

    run.bucket = front.folder / "data/bucket"
    with daemons.daemon(["env", *(f"MINIO_{name}={value}" for name, value in settings.items()),
                         f"HOME={front.folder}", minio, "server", "--quiet", "--address",
                         "127.0.0.1:9000", front.folder / "data"], 9000):
        wait_for(lambda: user.run("curl", "-fs", f"{URL}/minio/health/cluster").returncode == 0,
                 "the server")
        yield run


@pytest.mark.slow
def test_boto3_and_rclone_read_and_write(user, s3):
    output = succeed(s3("""
name, large = "a b/ü+%=&(x)", os.urandom(9 << 20)
s3.put_object(Bucket="bucket", Key=name, Body=b"small", Metadata={"note": "a  b"})
s3.upload_fileobj(io.BytesIO(large), "bucket", "large")
s3.copy_object(Bucket="bucket", Key="copy", CopySource={"Bucket": "bucket", "Key": name})
s3.download_fileobj("bucket", "large", got := io.BytesIO())
assert got.getvalue() == large
assert s3.get_object(Bucket="bucket", Key="copy", Range="bytes=1-3")["Body"].read() == b"mal"
assert s3.list_objects_v2(Bucket="bucket", Prefix="a b/")["Contents"][0]["Key"] == name
s3.delete_objects(Bucket="bucket", Delete={"Objects": [{"Key": "large"}]})
print(os.environ)"""))
    assert ID not in output and KEY not in output
    assert sorted(os.listdir(s3.bucket)) == ["a b", "copy"]

    user.write("up/a file", os.urandom(300_000))
    remote = f"\":s3,provider=Minio,env_auth=true,endpoint='{URL}':bucket/r\""
    succeed(user.confined(f"rclone copy up {remote} && rclone copy {remote} down && "
                          "diff -r up down", "-p", "../p.yaml", env=ENV))
    assert os.listdir(s3.bucket / "r") == ["a file"]
    wrong = user.confined(f"rclone --retries 1 ls {remote}", "-p", "../p.yaml",
                          env={**ENV, "AWS_SECRET_ACCESS_KEY": "wrong"})
    assert "SignatureDoesNotMatch" in wrong.stderr

    # Another service than S3 signs the whole body.
    assert "Credentials" in succeed(s3(
        'print(*client("sts").assume_role(RoleArn="arn:aws:iam::0:role/any", '
        'RoleSessionName="ab"))',
        policy=RULE % ("", "env: AWS_SECRET_ACCESS_KEY", AWS % "sts")))


@pytest.mark.slow
def test_the_example_for_sts_keeps_a_tenant_to_its_folder(user, s3, prefix, authority):
    command = [str(prefix / "share/doc/egress-canary/ci/credentials/aws-sts"),
               "arn:aws:iam::0:role/any", "bucket", "--endpoint-url", URL, "--region", "us-east-1",
               "--ca-bundle", str(authority.certificate)]
    policy = RULE % ("", f"command: {json.dumps(command)}, ttl: 15m", AWS % "s3")
    result = s3("""
for key in "acme/a", "bolt/a":
    s3.put_object(Bucket="bucket", Key=key, Body=b"a")""", "--tenant", "acme", policy=policy)
    assert "AccessDenied" in result.stderr and os.listdir(s3.bucket) == ["acme"], result.stderr
    assert "give a --tenant" in s3("", policy=policy).stderr


def test_no_request_reaches_an_object_outside_the_rules_paths(up, secure_site):
    sandbox = up(RULE % ("paths: [/bucket, /bucket/mine/**],", "env: AWS_SECRET_ACCESS_KEY",
                         AWS % "s3"), env=ENV)

    def refusal(path="/bucket/mine/a", method="PUT", **headers):
        return ask(sandbox.secure(), path, method=method, **headers).headers["Egress-Reason"]

    assert {refusal(X_Amz_Copy_Source="/bucket/theirs/a"), refusal("/bucket?delete", "POST"),
            refusal(X_Amz_Copy_Source="/bucket/mine/../theirs/a"),
            refusal("/bucket/mine/a?x-amz-copy-source=/bucket/theirs/a")} == {"path-not-allowed"}
    assert {refusal(X_Amz_Content_Sha256="STREAMING-AWS4-HMAC-SHA256-PAYLOAD"),
            refusal(X_Amz_Meta_A="ü")} == {"cannot-sign"}
    assert secure_site.requests == []
    assert refusal(X_Amz_Copy_Source="/bucket/mine/b") is None and secure_site.saw(ID)
