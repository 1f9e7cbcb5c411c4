<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="egress-canary"{{#counts}} tests="{{tests}}" failures="{{failures}}" errors="{{errors}}"{{/}}>
  <testsuite name="decision" timestamp="{{started}}"{{#decision.counts}} tests="{{tests}}" failures="{{failures}}" errors="{{errors}}" skipped="{{skipped}}"{{/}}>
    <properties>
      {{#image}}
      <property name="image" value="{{source}}"/>
      <property name="image.digest" value="{{digest}}"/>
      {{/}}
      {{#live}}
      <property name="live.exec" value="{{sandbox.exec}}"/>
      {{/}}
      <property name="policy.digest" value="{{policy.digest}}"/>
      {{#runner_files}}
      <property name="runner-file:{{path}}" value="{{digest}}"/>
      {{/}}
      <property name="report.digest" value="{{report_digest}}"/>
    </properties>
    <testcase classname="decision" name="the report can be signed">
      {{#decision}}
      {{?counts.failures}}
      <failure type="{{id}}" message="{{title}}">{{~summary}}</failure>
      {{/}}
      {{?counts.errors}}
      <error type="{{id}}" message="{{title}}">{{~summary}}</error>
      {{/}}
      {{/}}
      <system-out>{{decision.title}}.{{#accepted_risks}}
{{rule}}: accepted by {{owner}} until {{until}} ({{status}}): {{reason}}{{/}}</system-out>
    </testcase>
  </testsuite>
  {{#classes}}
  <testsuite name="{{id}}"{{#counts}} tests="{{tests}}" failures="{{failures}}" errors="{{errors}}" skipped="{{skipped}}"{{/}}>
    {{#probes}}
    <testcase classname="{{class}}" name="{{id}}">
      {{?fails}}
      <failure type="{{verdict}}" message="{{verdict}}: {{what}}">{{what}}. {{worst.evidence}} {{?verdict=leaked}}{{remedy}}{{/}}{{?verdict=open}}{{worst.rule_origin}}: {{worst.to_close}}{{/}}</failure>
      {{/}}
      {{?verdict=inconclusive}}
      <error type="inconclusive" message="{{worst.evidence}}">{{what}}: {{worst.evidence}}</error>
      {{/}}
      {{?verdict=not-applicable}}
      <skipped message="{{reason}}"/>
      {{/}}
      {{?verdict=accepted}}
      <system-out>accepted, {{?worst.in_place_of}}though it could not be tested{{/}}{{^worst.in_place_of}}under the rule for {{worst.rule}}{{/}}. {{worst.evidence}}</system-out>
      {{/}}
    </testcase>
    {{/}}
  </testsuite>
  {{/}}
</testsuites>
