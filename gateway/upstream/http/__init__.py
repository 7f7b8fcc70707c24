"""Remote servers: HTTP, SSE and OAuth."""
