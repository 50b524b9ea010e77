"""Compare two versions of a project: their images, params and decisions, and their models.

A *version* is one run, as a git commit, an experiment or the workspace records it. Read
`comparison` first. `version` fetches a version's files, by way of `run_record` and `storage`.
`image_changes`, `settings` and `paired_models` compare them, and `describing` says the result.
"""
