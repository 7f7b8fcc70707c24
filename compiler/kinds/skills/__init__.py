"""Skills: finding them in their sources, gating their versions, and placing their views."""
