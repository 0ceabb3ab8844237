<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="small" tests="18" failures="2" errors="0" time="1.047">
  <testsuite name="small › explored" tests="18" failures="2" errors="0" time="0.736" skipped="3" timestamp="2026-12-29T17:04:10">
    <properties>
      <property name="verdict" value="fail"></property>
      <property name="signoff" value="rejected"></property>
      <property name="matching" value="marker"></property>
      <property name="assumes.marker" value="The backend copies each request&#39;s marker into that request&#39;s rows and no others."></property>
      <property name="assumes.unmarked" value="No call left a further row without its marker, other than a success that names a key which the run issued."></property>
      <property name="assumes.set-up" value="A row that came during set-up was set-up&#39;s, if it looks like no call&#39;s or no call was still settling."></property>
    </properties>
    <testcase name="step 1: explore" classname="small › explored" time="0.736">
      <failure message="wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 1 names user 1011, alice@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;} list_tickets was repeated 3 times, and the same showed in 3." type="wrong-owner">wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 1 names user 1011, alice@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;} list_tickets was repeated 3 times, and the same showed in 3.&#xA;&#xA;FAIL  wrong-owner  small.yaml:26  explored › explore&#xA;  A row must name the owner of the key that was used.&#xA;  The call used alice&#39;s key (user 1, alice@example.test).&#xA;  audit_logs row 1 names user 1011, alice@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;}&#xA;  list_tickets was repeated 3 times, and the same showed in 3.&#xA;  audit_logs row 2 names user 1011, alice@example.test.&#xA;  audit_logs row 3 names user 1011, alice@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, args: {&#34;q&#34;:&#34;mcpverify&#34;}, rows: &#34;1+&#34;}&#xA;  This happened 41 times.</failure>
    </testcase>
    <testcase name="rule missing-row" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule extra-row" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule wrong-actor-type" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule wrong-owner" classname="small › explored" time="0.000">
      <failure message="wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 1 names user 1011, alice@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;} list_tickets was repeated 3 times, and the same showed in 3." type="wrong-owner">wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 1 names user 1011, alice@example.test. To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;} list_tickets was repeated 3 times, and the same showed in 3.&#xA;&#xA;FAIL  wrong-owner  small.yaml:26  explored › explore&#xA;  A row must name the owner of the key that was used.&#xA;  The call used alice&#39;s key (user 1, alice@example.test).&#xA;  audit_logs row 1 names user 1011, alice@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, rows: &#34;1+&#34;}&#xA;  list_tickets was repeated 3 times, and the same showed in 3.&#xA;  audit_logs row 2 names user 1011, alice@example.test.&#xA;  audit_logs row 3 names user 1011, alice@example.test.&#xA;  To repeat it: - {as: &#34;alice&#34;, call: &#34;list_tickets&#34;, args: {&#34;q&#34;:&#34;mcpverify&#34;}, rows: &#34;1+&#34;}&#xA;  This happened 41 times.</failure>
    </testcase>
    <testcase name="rule wrong-key" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule missing-metadata" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule wrong-action" classname="small › explored" time="0.000">
      <skipped message="not checked: the suite does not ask for it">not checked: the suite does not ask for it</skipped>
    </testcase>
    <testcase name="rule forged-address" classname="small › explored" time="0.000">
      <skipped message="not checked: its column is not mapped">not checked: its column is not mapped</skipped>
    </testcase>
    <testcase name="rule wrong-outcome" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule wrong-time" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule row-changed" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule broken-chain" classname="small › explored" time="0.000">
      <skipped message="not checked: its column is not mapped">not checked: its column is not mapped</skipped>
    </testcase>
    <testcase name="rule secret-leak" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule keyless-access" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule revoked-key-accepted" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule wrong-refusal" classname="small › explored" time="0.000"></testcase>
    <testcase name="rule protocol" classname="small › explored" time="0.000"></testcase>
  </testsuite>
</testsuites>
