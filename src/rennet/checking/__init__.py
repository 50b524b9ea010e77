"""`rennet check`: all of the checks on an archive, with no project.

Start with `running`. `reading` opens and labels the archive, and `named_by_table` finds the archive
of a manifest. `findings` calls the pipeline's steps in order. `summary` and `sections` word the
result for the terminal and for the report, and `destinations` guards the files that are written.
"""
