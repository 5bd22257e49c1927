"""The parts of their docstrings that the estimators of tables share."""

TABLE_PARTS = {
    "table": """
    categorical, numeric, text : list of str, default=()
        Columns to treat as categories, as numbers or as free text, whatever their cells look like.
    drop : list of str, default=()
        Columns to leave out.
    keep : list of str, default=()
        Columns to use even if they look like IDs.
    match_case : list of str, default=()
        Columns whose categories differ by case even if they are words, as ``Polish`` and ``polish``
        do. Codes such as ``Aa`` and ``AA`` are always kept apart.
    decimal : {".", ","}, default=None
        The decimal mark of numbers that are held as text. None detects it.
    date_order : {"dmy", "mdy"}, default=None
        Whether the text 01/02/2024 has the day or the month first. None detects it.
    stray : {"error", "missing"}, default="error"
        Whether text in a column of numbers or dates is an error, or a missing value with a warning.
        The message names the row and the column.
    na : list or dict, default=None
        Codes that stand for a missing value, such as -9999: a list for all columns, or a dict by
        column. A value that looks like such a code is an error until you list it here, or pass an
        empty list.
    missing : {"impute", "error"}, default="impute"
        Whether a missing value is imputed or is an error, in `fit` and in predictions. The columns
        in `fill` are always imputed.
    fill : dict, default=None
        The value to impute for each column named, instead of the median or the commonest category.
    rare : int, default=None
        Categories that occur in fewer rows than this are pooled into one, so 1 pools none. None
        pools those that are in under 5 rows and in at most 2% of the rows, and all but the 1,000
        commonest.""",
}
