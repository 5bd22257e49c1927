"""Bringing the state of a model that an earlier release stored up to the present format.

Model files and pickles both pass through `migrated`, so no other code knows of earlier formats.
A format could gain parts between releases, so a migration goes by what a state lacks, and not by
its number. Parameters, and fields of a table's `Column` and `Origin`, need no migration: those that
are younger than the state take their defaults.
"""

from widemargin._model.state import State


def migrated(state: State) -> State:
    """Return an estimator's fitted state, whose kind is known by a part that only it has."""
    if "formulation" in state:
        # Up to format 2, the sigmoids counted the class weights, and always chose the class.
        return {"imported": None, "sigmoids": None, "class_weighted": False} | state
    if "class_sizes" in state:
        # In format 1, a relative's intercepts were for sparse features as they stood.
        return {"centred": not isinstance(state["vectors"], dict)} | state
    if "recipe" in state:
        # Up to format 2, a linear fit did not measure its columns, or its response to float32.
        return {"rounding": None, "columns": None} | state
    if "record" in state:
        return {"errors": None} | state  # up to format 2, a search kept no held-out errors
    if "encoding" in state:
        state = {"errors": None, "linear_effects": {}} | state
    if (encoding := state.get("encoding")) is not None:
        columns = [_with_kind(column) for column in encoding["columns"]]
        return state | {"encoding": {"dropped": {}, "given": None, **encoding, "columns": columns}}
    return state


def _with_kind(column: State) -> State:
    """In format 1, a table's column has only its name and its levels."""
    levels = column["levels"]
    return {"kind": "number" if levels is None else "category" if levels else "text"} | column
