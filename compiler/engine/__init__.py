"""claims -> observe -> diff -> Plan, and its inverse. It knows no kind and no agent."""
