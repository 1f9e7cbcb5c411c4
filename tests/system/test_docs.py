"""The docs agree with the product."""
import re

from product import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def test_every_policy_in_the_docs_loads(user):
    policies = [text for page in PAGES
                for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]
    assert policies
    for text in policies:
        result = user.confined("true", "-p", user.write("policy.yaml", text))
        assert result.returncode == 0, result.stderr


def test_every_reason_code_is_documented():
    source = (REPOSITORY / "netpolicy/reason.h").read_text().replace("\\\n", "")
    codes = re.findall(r'X\(\w+,\s+"([^"]+)",\s+"([^"]+)"\)', source)
    table = (REPOSITORY / "docs/audit-log.md").read_text().split("| code |")[1]
    assert codes and re.findall(r"\| `(.*)` \| (.*) \|", table) == codes
