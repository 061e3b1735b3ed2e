"""From the user's files to ``GraphTables``, and a description of what was read.

The stages are folders. ``formats`` turns files into tables, ``tables`` reads their cells, and ``inference`` decides
what each column means and joins the tables. ``files.read_files`` runs them in turn.

Nothing here imports torch or scikit-learn, so that ``nodelight inspect`` starts at once.
"""
