"""The typed experiment, and how files, presets and overrides become one."""
