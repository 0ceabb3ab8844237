-- Sample data. The addresses are from the ranges kept for documentation.

INSERT INTO users (id, email) VALUES
  (1, 'alice@example.test'),
  (2, 'bob@example.test'),
  (3, 'carol@example.test'),
  (9, 'admin@example.test'),
  (99, 'mcp-service@example.test');

INSERT INTO assets (ip, hostname, environment, exposure, business_unit) VALUES
  ('203.0.113.10', 'web-01.example.test', 'production', 'public', '电商平台'),
  ('203.0.113.11', 'web-02.example.test', 'production', 'public', '电商平台'),
  ('192.0.2.20', 'db-01.example.test', 'production', 'internal', '支付中心'),
  ('192.0.2.30', 'ci-01.example.test', 'staging', 'internal', '研发效能');

INSERT INTO ports (ip, port, service, exposure, risk) VALUES
  ('203.0.113.10', 443, 'https', 'public', 'low'),
  ('203.0.113.10', 22, 'ssh', 'public', 'high'),
  ('203.0.113.11', 443, 'https', 'public', 'low'),
  ('192.0.2.20', 3306, 'mysql', 'internal', 'high');

INSERT INTO vulnerabilities (public_id, cve, title, severity, status, ip, tag, kind) VALUES
  ('VUL-0001', 'CVE-2022-3602', 'OpenSSL 证书校验缓冲区溢出', 'high', 'open', '203.0.113.10', '公网暴露', '组件漏洞'),
  ('VUL-0002', 'CVE-2021-44228', 'Log4j 远程代码执行', 'critical', 'overdue', '203.0.113.11', '在野利用', '组件漏洞'),
  ('VUL-0003', 'CVE-2023-48795', 'SSH 前缀截断', 'medium', 'fixed', '192.0.2.30', '内网', '协议缺陷');

INSERT INTO notes (public_id, kind, body) VALUES
  ('VUL-0001', 'event', '扫描发现'),
  ('VUL-0001', 'event', '已指派给电商平台'),
  ('VUL-0001', 'comment', '计划在下个维护窗口升级'),
  ('VUL-0002', 'event', '扫描发现');
