"""The HTML page of ``widemargin fit --report``: one file, with no script and no outside link."""
