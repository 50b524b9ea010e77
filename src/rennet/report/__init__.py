"""Present a run's results to people: the HTML report, terminal output, and the paper's tables.

`page` renders the report. Its sections are in the `about_*` modules, which read a `run` and yield
`blocks` and `charts`. For the terminal, `closing` is the summary that ends a run, `explanation` is
`rennet explain`, and `decomposition` is `rennet decompose`. `paper_tables` and `examples` make the
paper's tables and its Figure 1.

Start with `page`.
"""
