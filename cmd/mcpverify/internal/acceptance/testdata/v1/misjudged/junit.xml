<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="small" tests="13" failures="0" errors="0" time="0.633">
  <testsuite name="small › s" tests="13" failures="0" errors="0" time="0.327" skipped="2" timestamp="2026-12-27T11:43:53">
    <properties>
      <property name="verdict" value="pass"></property>
      <property name="signoff" value="accepted"></property>
      <property name="matching" value="window and key"></property>
      <property name="assumes.primary" value="The database is the primary, not a replica that lags by more than the settling time."></property>
      <property name="assumes.cancel" value="A lost row and a duplicate of the same key did not cancel out."></property>
      <property name="assumes.columns" value="The columns that are not mapped hold no key and did not change."></property>
    </properties>
    <testcase name="step 1: list_domains" classname="small › s" time="0.327"></testcase>
    <testcase name="rule missing-row" classname="small › s" time="0.000"></testcase>
    <testcase name="rule extra-row" classname="small › s" time="0.000"></testcase>
    <testcase name="rule wrong-actor-type" classname="small › s" time="0.000"></testcase>
    <testcase name="rule wrong-owner" classname="small › s" time="0.000"></testcase>
    <testcase name="rule wrong-key" classname="small › s" time="0.000"></testcase>
    <testcase name="rule missing-metadata" classname="small › s" time="0.000"></testcase>
    <testcase name="rule wrong-action" classname="small › s" time="0.000">
      <skipped message="not checked: the suite does not ask for it">not checked: the suite does not ask for it</skipped>
    </testcase>
    <testcase name="rule wrong-outcome" classname="small › s" time="0.000">
      <skipped message="not checked: it had nothing to examine">not checked: it had nothing to examine</skipped>
    </testcase>
    <testcase name="rule wrong-time" classname="small › s" time="0.000"></testcase>
    <testcase name="rule row-changed" classname="small › s" time="0.000"></testcase>
    <testcase name="rule secret-leak" classname="small › s" time="0.000"></testcase>
    <testcase name="rule protocol" classname="small › s" time="0.000"></testcase>
  </testsuite>
</testsuites>
