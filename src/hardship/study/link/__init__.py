"""From person registers to a household table and panel."""
