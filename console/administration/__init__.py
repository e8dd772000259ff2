"""The pages for one's own account, people, groups, roles, service principals and the audit log."""
