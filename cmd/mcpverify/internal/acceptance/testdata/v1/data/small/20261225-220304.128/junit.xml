<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="small" tests="16" failures="3" errors="0" time="0.811">
  <testsuite name="small › s" tests="16" failures="3" errors="0" time="0.509" skipped="1" timestamp="2026-12-25T22:03:04">
    <properties>
      <property name="verdict" value="fail"></property>
      <property name="signoff" value="rejected"></property>
      <property name="matching" value="window and key"></property>
      <property name="assumes.primary" value="The database is the primary, not a replica that lags by more than the settling time."></property>
      <property name="assumes.cancel" value="A lost row and a duplicate of the same key did not cancel out."></property>
      <property name="assumes.columns" value="The columns that are not mapped hold no key and did not change."></property>
    </properties>
    <testcase name="step 1: search_assets" classname="small › s" time="0.365">
      <failure message="wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 2 names user 99, mcp-service@example.test." type="wrong-owner">wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 2 names user 99, mcp-service@example.test.&#xA;&#xA;FAIL  wrong-owner  small.yaml:20  s › search_assets&#xA;  A row must name the owner of the key that was used.&#xA;  The call used alice&#39;s key (user 1, alice@example.test).&#xA;  audit_logs row 2 names user 99, mcp-service@example.test.</failure>
    </testcase>
    <testcase name="step 2: revoke alice" classname="small › s" time="0.144">
      <failure message="wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 3 names user 99, mcp-service@example.test." type="wrong-owner">wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 3 names user 99, mcp-service@example.test.&#xA;&#xA;FAIL  wrong-owner  small.yaml:21  s › revoke alice&#xA;  A row must name the owner of the key that was used.&#xA;  The call used alice&#39;s key (user 1, alice@example.test).&#xA;  audit_logs row 3 names user 99, mcp-service@example.test.</failure>
    </testcase>
    <testcase name="rule missing-row" classname="small › s" time="0.000"></testcase>
    <testcase name="rule extra-row" classname="small › s" time="0.000"></testcase>
    <testcase name="rule wrong-actor-type" classname="small › s" time="0.000"></testcase>
    <testcase name="rule wrong-owner" classname="small › s" time="0.000">
      <failure message="wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 2 names user 99, mcp-service@example.test." type="wrong-owner">wrong-owner: The call used alice&#39;s key (user 1, alice@example.test). audit_logs row 2 names user 99, mcp-service@example.test.&#xA;&#xA;FAIL  wrong-owner  small.yaml:20  s › search_assets&#xA;  A row must name the owner of the key that was used.&#xA;  The call used alice&#39;s key (user 1, alice@example.test).&#xA;  audit_logs row 2 names user 99, mcp-service@example.test.&#xA;&#xA;FAIL  wrong-owner  small.yaml:21  s › revoke alice&#xA;  A row must name the owner of the key that was used.&#xA;  The call used alice&#39;s key (user 1, alice@example.test).&#xA;  audit_logs row 3 names user 99, mcp-service@example.test.</failure>
    </testcase>
    <testcase name="rule wrong-key" classname="small › s" time="0.000"></testcase>
    <testcase name="rule missing-metadata" classname="small › s" time="0.000"></testcase>
    <testcase name="rule wrong-action" classname="small › s" time="0.000">
      <skipped message="not checked: the suite does not ask for it">not checked: the suite does not ask for it</skipped>
    </testcase>
    <testcase name="rule wrong-outcome" classname="small › s" time="0.000"></testcase>
    <testcase name="rule wrong-time" classname="small › s" time="0.000"></testcase>
    <testcase name="rule row-changed" classname="small › s" time="0.000"></testcase>
    <testcase name="rule secret-leak" classname="small › s" time="0.000"></testcase>
    <testcase name="rule revoked-key-accepted" classname="small › s" time="0.000"></testcase>
    <testcase name="rule wrong-refusal" classname="small › s" time="0.000"></testcase>
    <testcase name="rule protocol" classname="small › s" time="0.000"></testcase>
  </testsuite>
</testsuites>
