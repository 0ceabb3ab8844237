-- All that mcpverify's audit connection needs. Put in your own database, host and password.

CREATE USER 'mcpverify'@'%' IDENTIFIED BY 'choose-a-password';
GRANT SELECT ON security_center.audit_logs TO 'mcpverify'@'%';
