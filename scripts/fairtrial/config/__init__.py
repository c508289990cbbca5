"""The config's schema, and how presets and users' files resolve into studies.

Keep here no logic that shapes a result: runs' keys cover the resolved values, and not this code.
"""
