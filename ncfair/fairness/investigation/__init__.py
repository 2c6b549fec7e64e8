"""What `--investigate` adds: causes by clause, hidden subgroups and proxies."""
