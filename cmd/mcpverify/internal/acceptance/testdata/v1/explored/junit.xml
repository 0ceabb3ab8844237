<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="small" tests="13" failures="2" errors="0" time="0.957">
  <testsuite name="small › explored" tests="13" failures="2" errors="0" time="0.641" skipped="2" timestamp="2026-12-29T17:04:08">
    <properties>
      <property name="verdict" value="fail"></property>
      <property name="signoff" value="rejected"></property>
      <property name="matching" value="marker"></property>
      <property name="assumes.marker" value="The backend copies each request&#39;s marker into that request&#39;s rows and no others."></property>
      <property name="assumes.unmarked" value="No call left a further row without its marker, other than a success that names a key which the run issued."></property>
      <property name="assumes.set-up" value="A row that came during set-up was set-up&#39;s, if it looks like no call&#39;s or no call was still settling."></property>
      <property name="assumes.one-row" value="One row is enough for an explored call: explore may not see a duplicate, or the loss of one row of several."></property>
      <property name="assumes.unchanged" value="The columns that are not mapped did not change."></property>
    </properties>
    <testcase name="step 1: explore" classname="small › explored" time="0.641">
      <failure message="wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 1 names user 1011, alice@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;}" type="wrong-owner">wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 1 names user 1011, alice@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;}&#xA;&#xA;FAIL  wrong-owner  small.yaml:26  explored › explore&#xA;  A row must name the owner of the key that was used.&#xA;  The call used alice&#39;s key (user 1, alice@example.test).&#xA;  audit_logs row 1 names user 1011, alice@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;}&#xA;  audit_logs row 2 names user 1011, alice@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, args: {&#34;q&#34;:&#34;mcpverify&#34;}, rows: &#34;1+&#34;}&#xA;  audit_logs row 3 names user 1011, alice@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, args: {&#34;q&#34;:{&#34;not&#34;:&#34;string&#34;}}, outcome: &#34;error&#34;, rows: &#34;1+&#34;}&#xA;  This happened 6 times.</failure>
    </testcase>
    <testcase name="rule missing-row" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule extra-row" classname="small › explored" time="0.000">
      <skipped message="not checked: it had nothing to examine">not checked: it had nothing to examine</skipped>
    </testcase>
    <testcase name="rule wrong-actor-type" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule wrong-owner" classname="small › explored" time="0.000">
      <failure message="wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 1 names user 1011, alice@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;}" type="wrong-owner">wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 1 names user 1011, alice@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;}&#xA;&#xA;FAIL  wrong-owner  small.yaml:26  explored › explore&#xA;  A row must name the owner of the key that was used.&#xA;  The call used alice&#39;s key (user 1, alice@example.test).&#xA;  audit_logs row 1 names user 1011, alice@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;}&#xA;  audit_logs row 2 names user 1011, alice@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, args: {&#34;q&#34;:&#34;mcpverify&#34;}, rows: &#34;1+&#34;}&#xA;  audit_logs row 3 names user 1011, alice@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, args: {&#34;q&#34;:{&#34;not&#34;:&#34;string&#34;}}, outcome: &#34;error&#34;, rows: &#34;1+&#34;}&#xA;  This happened 6 times.</failure>
    </testcase>
    <testcase name="rule wrong-key" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule missing-metadata" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule wrong-action" classname="small › explored" time="0.000">
      <skipped message="not checked: the suite does not ask for it">not checked: the suite does not ask for it</skipped>
    </testcase>
    <testcase name="rule wrong-outcome" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule wrong-time" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule row-changed" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule secret-leak" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule protocol" classname="small › explored" time="0.000"></testcase>
  </testsuite>
</testsuites>
