"""A grid battery that trades electricity, as a project of your own might look."""
