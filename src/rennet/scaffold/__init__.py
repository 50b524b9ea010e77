"""Making a project (`rennet init`), and keeping it in step with Rennet (`rennet upgrade`).

Start with `template`, which takes a project's files from Rennet's own repository.
"""
