"""Present a run's results to people: the HTML report, terminal output, plots and result tables.

`answer` says whether the data set is fit to train on, from the rules in `fitness`, the `problems`
and the `next_steps`. Both the report and `closing`, the output that ends a run, start with it.
`sections` has the report's contents, and `page` lays them out. `plots` has the data of `dvc plots`.
`explanation` is `rennet explain`, and `decomposition` is `rennet decompose`. `paper_tables` and
`examples` make the paper's tables and its Figure 1.

Start with `answer`, or with `sections.contents`.
"""
