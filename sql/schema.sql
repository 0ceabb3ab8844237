-- The reference system's tables, for MySQL. The columns of audit_logs are
-- Security Center's; their types, and the other tables, are assumed.

CREATE TABLE users (
  id BIGINT PRIMARY KEY,
  email VARCHAR(255) NOT NULL
);

CREATE TABLE api_keys (
  id BIGINT PRIMARY KEY,
  user_id BIGINT NOT NULL,
  name VARCHAR(100) NOT NULL,
  key_hash CHAR(64) NOT NULL UNIQUE,
  revoked_at DATETIME(6) NULL
);

CREATE TABLE assets (
  ip VARCHAR(45) PRIMARY KEY,
  hostname VARCHAR(255) NOT NULL,
  environment VARCHAR(32) NOT NULL,
  exposure VARCHAR(32) NOT NULL,
  business_unit VARCHAR(100) NOT NULL
);

CREATE TABLE ports (
  ip VARCHAR(45) NOT NULL,
  port INT NOT NULL,
  service VARCHAR(32) NOT NULL,
  exposure VARCHAR(32) NOT NULL,
  risk VARCHAR(16) NOT NULL
);

CREATE TABLE vulnerabilities (
  public_id VARCHAR(32) PRIMARY KEY,
  cve VARCHAR(32) NOT NULL,
  title VARCHAR(255) NOT NULL,
  severity VARCHAR(16) NOT NULL,
  status VARCHAR(16) NOT NULL,
  ip VARCHAR(45) NOT NULL,
  tag VARCHAR(64) NOT NULL,
  kind VARCHAR(64) NOT NULL
);

CREATE TABLE notes (
  public_id VARCHAR(32) NOT NULL,
  kind VARCHAR(16) NOT NULL,
  body VARCHAR(255) NOT NULL
);

CREATE TABLE audit_logs (
  id BIGINT AUTO_INCREMENT PRIMARY KEY,
  actor_type VARCHAR(32) NOT NULL,
  actor_user_id BIGINT NULL,
  actor_email VARCHAR(255) NULL,
  action VARCHAR(100) NOT NULL,
  resource_type VARCHAR(100) NOT NULL,
  metadata JSON NULL,
  created_at DATETIME(6) NOT NULL
);
