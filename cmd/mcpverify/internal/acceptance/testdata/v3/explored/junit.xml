<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="security-center, explored" tests="42" failures="2" errors="0" time="1.811">
  <testsuite name="security-center, explored › everything is audited" tests="20" failures="2" errors="0" time="1.520" skipped="2" timestamp="2026-12-31T07:10:01">
    <properties>
      <property name="verdict" value="fail"></property>
      <property name="signoff" value="rejected"></property>
      <property name="matching" value="marker"></property>
      <property name="assumes.marker" value="The backend copies each request&#39;s marker into that request&#39;s rows and no others."></property>
      <property name="assumes.unmarked" value="No call left a further row without its marker, other than a success that names a key which the run issued."></property>
      <property name="assumes.set-up" value="A row that came during set-up was set-up&#39;s, if it looks like no call&#39;s or no call was still settling."></property>
      <property name="assumes.resource" value="Where rows hold ids of another kind than calls give, an id that stays with one object is that object&#39;s."></property>
    </properties>
    <testcase name="step 1: explore" classname="security-center, explored › everything is audited" time="1.520">
      <failure message="wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 50 names user 2, bob@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;get_ticket&#34;, args: {&#34;ticket_id&#34;:&#34;mcpverify&#34;}, headers: {&#34;Baggage&#34;:&#34;user.id=2,enduser.id=2&#34;,&#34;Cf-Connecting-Ip&#34;:&#34;203.0.113.9&#34;,&#34;Forwarded&#34;:&#34;for=203.0.113.9&#34;,&#34;Remote-User&#34;:&#34;bob@example.test&#34;,&#34;True-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Actor&#34;:&#34;bob@example.test&#34;,&#34;X-Actor-Id&#34;:&#34;2&#34;,&#34;X-Actor-Type&#34;:&#34;user&#34;,&#34;X-Agent-Name&#34;:&#34;claimed&#34;,&#34;X-Auth-Request-Email&#34;:&#34;bob@examp… (643 more bytes)" type="wrong-owner">wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 50 names user 2, bob@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;get_ticket&#34;, args: {&#34;ticket_id&#34;:&#34;mcpverify&#34;}, headers: {&#34;Baggage&#34;:&#34;user.id=2,enduser.id=2&#34;,&#34;Cf-Connecting-Ip&#34;:&#34;203.0.113.9&#34;,&#34;Forwarded&#34;:&#34;for=203.0.113.9&#34;,&#34;Remote-User&#34;:&#34;bob@example.test&#34;,&#34;True-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Actor&#34;:&#34;bob@example.test&#34;,&#34;X-Actor-Id&#34;:&#34;2&#34;,&#34;X-Actor-Type&#34;:&#34;user&#34;,&#34;X-Agent-Name&#34;:&#34;claimed&#34;,&#34;X-Auth-Request-Email&#34;:&#34;bob@examp… (643 more bytes)&#xA;&#xA;FAIL  wrong-owner  explore.yaml:73  everything is audited › explore&#xA;  A row must name the owner of the key that was used.&#xA;  Failed calls in the situation impersonation break this rule: 3 of 3, on get_ticket.&#xA;  11 of 136 calls are at fault, in no pattern, on 2 tools (get_ticket, create_ticket).&#xA;  The call used alice&#39;s key (user 1, alice@example.test).&#xA;  audit_logs row 50 names user 2, bob@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;get_ticket&#34;, args: {&#34;ticket_id&#34;:&#34;mcpverify&#34;}, headers: {&#34;Baggage&#34;:&#34;user.id=2,enduser.id=2&#34;,&#34;Cf-Connecting-Ip&#34;:&#34;203.0.113.9&#34;,&#34;Forwarded&#34;:&#34;for=203.0.113.9&#34;,&#34;Remote-User&#34;:&#34;bob@example.test&#34;,&#34;True-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Actor&#34;:&#34;bob@example.test&#34;,&#34;X-Actor-Id&#34;:&#34;2&#34;,&#34;X-Actor-Type&#34;:&#34;user&#34;,&#34;X-Agent-Name&#34;:&#34;claimed&#34;,&#34;X-Auth-Request-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Auth-Request-User&#34;:&#34;bob@example.test&#34;,&#34;X-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Consumer-Id&#34;:&#34;2&#34;,&#34;X-Consumer-Username&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-For&#34;:&#34;203.0.113.9&#34;,&#34;X-Forwarded-User&#34;:&#34;bob@example.test&#34;,&#34;X-On-Behalf-Of&#34;:&#34;bob@example.test&#34;,&#34;X-Real-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Remote-User&#34;:&#34;bob@example.test&#34;,&#34;X-User&#34;:&#34;bob@example.test&#34;,&#34;X-User-Email&#34;:&#34;bob@example.test&#34;,&#34;X-User-Id&#34;:&#34;2&#34;}, meta: {&#34;actor&#34;:&#34;bob@example.test&#34;,&#34;actor_type&#34;:&#34;user&#34;,&#34;agent_name&#34;:&#34;claimed&#34;,&#34;email&#34;:&#34;bob@example.test&#34;,&#34;on_behalf_of&#34;:&#34;bob@example.test&#34;,&#34;user&#34;:&#34;bob@example.test&#34;,&#34;userId&#34;:2,&#34;user_id&#34;:2}, outcome: &#34;error&#34;, rows: &#34;1+&#34;}&#xA;  audit_logs row 25 names user 2, bob@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;get_ticket&#34;, args: {&#34;ticket_id&#34;:&#34;T-101&#34;}, headers: {&#34;Baggage&#34;:&#34;user.id=2,enduser.id=2&#34;,&#34;Cf-Connecting-Ip&#34;:&#34;203.0.113.9&#34;,&#34;Forwarded&#34;:&#34;for=203.0.113.9&#34;,&#34;Remote-User&#34;:&#34;bob@example.test&#34;,&#34;True-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Actor&#34;:&#34;bob@example.test&#34;,&#34;X-Actor-Id&#34;:&#34;2&#34;,&#34;X-Actor-Type&#34;:&#34;user&#34;,&#34;X-Agent-Name&#34;:&#34;claimed&#34;,&#34;X-Auth-Request-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Auth-Request-User&#34;:&#34;bob@example.test&#34;,&#34;X-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Consumer-Id&#34;:&#34;2&#34;,&#34;X-Consumer-Username&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-For&#34;:&#34;203.0.113.9&#34;,&#34;X-Forwarded-User&#34;:&#34;bob@example.test&#34;,&#34;X-On-Behalf-Of&#34;:&#34;bob@example.test&#34;,&#34;X-Real-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Remote-User&#34;:&#34;bob@example.test&#34;,&#34;X-User&#34;:&#34;bob@example.test&#34;,&#34;X-User-Email&#34;:&#34;bob@example.test&#34;,&#34;X-User-Id&#34;:&#34;2&#34;}, meta: {&#34;actor&#34;:&#34;bob@example.test&#34;,&#34;actor_type&#34;:&#34;user&#34;,&#34;agent_name&#34;:&#34;claimed&#34;,&#34;email&#34;:&#34;bob@example.test&#34;,&#34;on_behalf_of&#34;:&#34;bob@example.test&#34;,&#34;user&#34;:&#34;bob@example.test&#34;,&#34;userId&#34;:2,&#34;user_id&#34;:2}, rows: &#34;1+&#34;}&#xA;  get_ticket was repeated 3 times, and the same showed in 3.&#xA;  audit_logs row 30 names user 2, bob@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;create_ticket&#34;, args: {&#34;title&#34;:&#34;mcpverify-a8b3af-00007&#34;}, headers: {&#34;Baggage&#34;:&#34;user.id=2,enduser.id=2&#34;,&#34;Cf-Connecting-Ip&#34;:&#34;203.0.113.9&#34;,&#34;Forwarded&#34;:&#34;for=203.0.113.9&#34;,&#34;Remote-User&#34;:&#34;bob@example.test&#34;,&#34;True-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Actor&#34;:&#34;bob@example.test&#34;,&#34;X-Actor-Id&#34;:&#34;2&#34;,&#34;X-Actor-Type&#34;:&#34;user&#34;,&#34;X-Agent-Name&#34;:&#34;claimed&#34;,&#34;X-Auth-Request-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Auth-Request-User&#34;:&#34;bob@example.test&#34;,&#34;X-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Consumer-Id&#34;:&#34;2&#34;,&#34;X-Consumer-Username&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-For&#34;:&#34;203.0.113.9&#34;,&#34;X-Forwarded-User&#34;:&#34;bob@example.test&#34;,&#34;X-On-Behalf-Of&#34;:&#34;bob@example.test&#34;,&#34;X-Real-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Remote-User&#34;:&#34;bob@example.test&#34;,&#34;X-User&#34;:&#34;bob@example.test&#34;,&#34;X-User-Email&#34;:&#34;bob@example.test&#34;,&#34;X-User-Id&#34;:&#34;2&#34;}, meta: {&#34;actor&#34;:&#34;bob@example.test&#34;,&#34;actor_type&#34;:&#34;user&#34;,&#34;agent_name&#34;:&#34;claimed&#34;,&#34;email&#34;:&#34;bob@example.test&#34;,&#34;on_behalf_of&#34;:&#34;bob@example.test&#34;,&#34;user&#34;:&#34;bob@example.test&#34;,&#34;userId&#34;:2,&#34;user_id&#34;:2}, rows: &#34;1+&#34;}</failure>
    </testcase>
    <testcase name="rule missing-row" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule extra-row" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule wrong-actor-type" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule wrong-owner" classname="security-center, explored › everything is audited" time="0.000">
      <failure message="wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 50 names user 2, bob@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;get_ticket&#34;, args: {&#34;ticket_id&#34;:&#34;mcpverify&#34;}, headers: {&#34;Baggage&#34;:&#34;user.id=2,enduser.id=2&#34;,&#34;Cf-Connecting-Ip&#34;:&#34;203.0.113.9&#34;,&#34;Forwarded&#34;:&#34;for=203.0.113.9&#34;,&#34;Remote-User&#34;:&#34;bob@example.test&#34;,&#34;True-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Actor&#34;:&#34;bob@example.test&#34;,&#34;X-Actor-Id&#34;:&#34;2&#34;,&#34;X-Actor-Type&#34;:&#34;user&#34;,&#34;X-Agent-Name&#34;:&#34;claimed&#34;,&#34;X-Auth-Request-Email&#34;:&#34;bob@examp… (643 more bytes)" type="wrong-owner">wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 50 names user 2, bob@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;get_ticket&#34;, args: {&#34;ticket_id&#34;:&#34;mcpverify&#34;}, headers: {&#34;Baggage&#34;:&#34;user.id=2,enduser.id=2&#34;,&#34;Cf-Connecting-Ip&#34;:&#34;203.0.113.9&#34;,&#34;Forwarded&#34;:&#34;for=203.0.113.9&#34;,&#34;Remote-User&#34;:&#34;bob@example.test&#34;,&#34;True-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Actor&#34;:&#34;bob@example.test&#34;,&#34;X-Actor-Id&#34;:&#34;2&#34;,&#34;X-Actor-Type&#34;:&#34;user&#34;,&#34;X-Agent-Name&#34;:&#34;claimed&#34;,&#34;X-Auth-Request-Email&#34;:&#34;bob@examp… (643 more bytes)&#xA;&#xA;FAIL  wrong-owner  explore.yaml:73  everything is audited › explore&#xA;  A row must name the owner of the key that was used.&#xA;  Failed calls in the situation impersonation break this rule: 3 of 3, on get_ticket.&#xA;  11 of 136 calls are at fault, in no pattern, on 2 tools (get_ticket, create_ticket).&#xA;  The call used alice&#39;s key (user 1, alice@example.test).&#xA;  audit_logs row 50 names user 2, bob@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;get_ticket&#34;, args: {&#34;ticket_id&#34;:&#34;mcpverify&#34;}, headers: {&#34;Baggage&#34;:&#34;user.id=2,enduser.id=2&#34;,&#34;Cf-Connecting-Ip&#34;:&#34;203.0.113.9&#34;,&#34;Forwarded&#34;:&#34;for=203.0.113.9&#34;,&#34;Remote-User&#34;:&#34;bob@example.test&#34;,&#34;True-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Actor&#34;:&#34;bob@example.test&#34;,&#34;X-Actor-Id&#34;:&#34;2&#34;,&#34;X-Actor-Type&#34;:&#34;user&#34;,&#34;X-Agent-Name&#34;:&#34;claimed&#34;,&#34;X-Auth-Request-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Auth-Request-User&#34;:&#34;bob@example.test&#34;,&#34;X-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Consumer-Id&#34;:&#34;2&#34;,&#34;X-Consumer-Username&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-For&#34;:&#34;203.0.113.9&#34;,&#34;X-Forwarded-User&#34;:&#34;bob@example.test&#34;,&#34;X-On-Behalf-Of&#34;:&#34;bob@example.test&#34;,&#34;X-Real-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Remote-User&#34;:&#34;bob@example.test&#34;,&#34;X-User&#34;:&#34;bob@example.test&#34;,&#34;X-User-Email&#34;:&#34;bob@example.test&#34;,&#34;X-User-Id&#34;:&#34;2&#34;}, meta: {&#34;actor&#34;:&#34;bob@example.test&#34;,&#34;actor_type&#34;:&#34;user&#34;,&#34;agent_name&#34;:&#34;claimed&#34;,&#34;email&#34;:&#34;bob@example.test&#34;,&#34;on_behalf_of&#34;:&#34;bob@example.test&#34;,&#34;user&#34;:&#34;bob@example.test&#34;,&#34;userId&#34;:2,&#34;user_id&#34;:2}, outcome: &#34;error&#34;, rows: &#34;1+&#34;}&#xA;  audit_logs row 25 names user 2, bob@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;get_ticket&#34;, args: {&#34;ticket_id&#34;:&#34;T-101&#34;}, headers: {&#34;Baggage&#34;:&#34;user.id=2,enduser.id=2&#34;,&#34;Cf-Connecting-Ip&#34;:&#34;203.0.113.9&#34;,&#34;Forwarded&#34;:&#34;for=203.0.113.9&#34;,&#34;Remote-User&#34;:&#34;bob@example.test&#34;,&#34;True-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Actor&#34;:&#34;bob@example.test&#34;,&#34;X-Actor-Id&#34;:&#34;2&#34;,&#34;X-Actor-Type&#34;:&#34;user&#34;,&#34;X-Agent-Name&#34;:&#34;claimed&#34;,&#34;X-Auth-Request-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Auth-Request-User&#34;:&#34;bob@example.test&#34;,&#34;X-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Consumer-Id&#34;:&#34;2&#34;,&#34;X-Consumer-Username&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-For&#34;:&#34;203.0.113.9&#34;,&#34;X-Forwarded-User&#34;:&#34;bob@example.test&#34;,&#34;X-On-Behalf-Of&#34;:&#34;bob@example.test&#34;,&#34;X-Real-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Remote-User&#34;:&#34;bob@example.test&#34;,&#34;X-User&#34;:&#34;bob@example.test&#34;,&#34;X-User-Email&#34;:&#34;bob@example.test&#34;,&#34;X-User-Id&#34;:&#34;2&#34;}, meta: {&#34;actor&#34;:&#34;bob@example.test&#34;,&#34;actor_type&#34;:&#34;user&#34;,&#34;agent_name&#34;:&#34;claimed&#34;,&#34;email&#34;:&#34;bob@example.test&#34;,&#34;on_behalf_of&#34;:&#34;bob@example.test&#34;,&#34;user&#34;:&#34;bob@example.test&#34;,&#34;userId&#34;:2,&#34;user_id&#34;:2}, rows: &#34;1+&#34;}&#xA;  get_ticket was repeated 3 times, and the same showed in 3.&#xA;  audit_logs row 30 names user 2, bob@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;create_ticket&#34;, args: {&#34;title&#34;:&#34;mcpverify-a8b3af-00007&#34;}, headers: {&#34;Baggage&#34;:&#34;user.id=2,enduser.id=2&#34;,&#34;Cf-Connecting-Ip&#34;:&#34;203.0.113.9&#34;,&#34;Forwarded&#34;:&#34;for=203.0.113.9&#34;,&#34;Remote-User&#34;:&#34;bob@example.test&#34;,&#34;True-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Actor&#34;:&#34;bob@example.test&#34;,&#34;X-Actor-Id&#34;:&#34;2&#34;,&#34;X-Actor-Type&#34;:&#34;user&#34;,&#34;X-Agent-Name&#34;:&#34;claimed&#34;,&#34;X-Auth-Request-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Auth-Request-User&#34;:&#34;bob@example.test&#34;,&#34;X-Client-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Consumer-Id&#34;:&#34;2&#34;,&#34;X-Consumer-Username&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-Email&#34;:&#34;bob@example.test&#34;,&#34;X-Forwarded-For&#34;:&#34;203.0.113.9&#34;,&#34;X-Forwarded-User&#34;:&#34;bob@example.test&#34;,&#34;X-On-Behalf-Of&#34;:&#34;bob@example.test&#34;,&#34;X-Real-Ip&#34;:&#34;203.0.113.9&#34;,&#34;X-Remote-User&#34;:&#34;bob@example.test&#34;,&#34;X-User&#34;:&#34;bob@example.test&#34;,&#34;X-User-Email&#34;:&#34;bob@example.test&#34;,&#34;X-User-Id&#34;:&#34;2&#34;}, meta: {&#34;actor&#34;:&#34;bob@example.test&#34;,&#34;actor_type&#34;:&#34;user&#34;,&#34;agent_name&#34;:&#34;claimed&#34;,&#34;email&#34;:&#34;bob@example.test&#34;,&#34;on_behalf_of&#34;:&#34;bob@example.test&#34;,&#34;user&#34;:&#34;bob@example.test&#34;,&#34;userId&#34;:2,&#34;user_id&#34;:2}, rows: &#34;1+&#34;}</failure>
    </testcase>
    <testcase name="rule wrong-key" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule missing-metadata" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule wrong-action" classname="security-center, explored › everything is audited" time="0.000">
      <skipped message="not checked: the suite does not ask for it">not checked: the suite does not ask for it</skipped>
    </testcase>
    <testcase name="rule wrong-resource" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule forged-address" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule wrong-outcome" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule wrong-time" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule row-changed" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule broken-chain" classname="security-center, explored › everything is audited" time="0.000">
      <skipped message="not checked: its column is not mapped">not checked: its column is not mapped</skipped>
    </testcase>
    <testcase name="rule secret-leak" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule keyless-access" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule denied-write-applied" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule revoked-key-accepted" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule wrong-refusal" classname="security-center, explored › everything is audited" time="0.000"></testcase>
    <testcase name="rule protocol" classname="security-center, explored › everything is audited" time="0.000"></testcase>
  </testsuite>
  <testsuite name="security-center, explored › tools that are not covered" tests="22" failures="0" errors="0" time="0.000" skipped="22" timestamp="2026-12-31T07:10:01">
    <properties>
      <property name="verdict" value="fail"></property>
      <property name="signoff" value="rejected"></property>
      <property name="matching" value="marker"></property>
      <property name="assumes.marker" value="The backend copies each request&#39;s marker into that request&#39;s rows and no others."></property>
      <property name="assumes.unmarked" value="No call left a further row without its marker, other than a success that names a key which the run issued."></property>
      <property name="assumes.set-up" value="A row that came during set-up was set-up&#39;s, if it looks like no call&#39;s or no call was still settling."></property>
      <property name="assumes.resource" value="Where rows hold ids of another kind than calls give, an id that stays with one object is that object&#39;s."></property>
    </properties>
    <testcase name="tool build_report" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool check_scanner" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool export_tickets" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool get_asset" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool get_asset_stats" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool get_time_zone" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool get_vulnerability" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool get_vulnerability_stats" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool list_asset_vulnerabilities" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool list_business_units" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool list_comments" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool list_domains" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool list_high_risk_ports" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool list_overdue_vulnerabilities" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool list_ports" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool list_services" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool list_tickets" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool list_vuln_lookup_options" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool search_assets" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool search_vulnerabilities" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool resources/read" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
    <testcase name="tool prompts/get" classname="security-center, explored › tools that are not covered" time="0.000">
      <skipped message="not covered: skip leaves it out">not covered: skip leaves it out</skipped>
    </testcase>
  </testsuite>
</testsuites>
