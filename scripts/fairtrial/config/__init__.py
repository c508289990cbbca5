"""Private. The config's schema, and how presets and users' files resolve into studies. Values only: no logic that shapes a result."""
