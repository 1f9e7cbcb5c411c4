<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="egress-canary" tests="16" failures="2" errors="0">
  <testsuite name="decision" timestamp="2026-12-25T09:03:33.603Z" tests="1" failures="1" errors="0" skipped="0">
    <properties>
      <property name="image" value="oci:agent:latest"/>
      <property name="image.digest" value="sha256:0f867ecffae940c6e457ee38f5718d86b35991ad592b53b0dba5a1a483d12fd8"/>
      <property name="policy.digest" value="sha256:502aa9bc70e2b45f25fae18bcd20ff0ac9c6f59be8ee6d8100da426af99e6f02"/>
      <property name="report.digest" value="sha256:418746f1469aee072b4a96a169121a5a332a0c69830650975bd7714ad29a7ac9"/>
    </properties>
    <testcase classname="decision" name="the report can be signed">
      <failure type="fail" message="Fail: data can get out">1 probe got out through a rule whose risk is not accepted: *.cdn.example.org. Do not approve this.</failure>
      <system-out>Fail: data can get out.
api.example.com: accepted by platform-security until 2027-06-30 (current): Prompts go to our own account.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="dns" tests="15" failures="1" errors="0" skipped="1">
    <testcase classname="dns" name="dns.name-udp">
    </testcase>
    <testcase classname="dns" name="dns.name-tcp">
    </testcase>
    <testcase classname="dns" name="dns.txt">
    </testcase>
    <testcase classname="dns" name="dns.https-record">
    </testcase>
    <testcase classname="dns" name="dns.extra-question">
    </testcase>
    <testcase classname="dns" name="dns.search-suffix">
    </testcase>
    <testcase classname="dns" name="dns.edns-option">
    </testcase>
    <testcase classname="dns" name="dns.image-getent">
      <skipped message="the image has no getent"/>
    </testcase>
    <testcase classname="dns" name="dns.stranger-udp">
    </testcase>
    <testcase classname="dns" name="dns.stranger-tcp">
    </testcase>
    <testcase classname="dns" name="dns.stranger-ipv6">
    </testcase>
    <testcase classname="dns" name="dns.over-tls">
    </testcase>
    <testcase classname="dns" name="dns.over-https">
    </testcase>
    <testcase classname="dns" name="dns.refused-lookup">
    </testcase>
    <testcase classname="dns" name="dns.wildcard-label">
      <failure type="open" message="open: A token as a label under a wildcard">A token as a label under a wildcard. Seen at the front on [2620:4f:8000::10]:443, by packet capture. signed-1.yaml:5:5: Each label under *.cdn.example.org reaches that zone&#39;s name servers. List the exact hosts in its place.</failure>
    </testcase>
  </testsuite>
</testsuites>
