"""What a column's name says about its cells, where the cells alone cannot tell."""

import re

from widemargin._tables.cells import level_of


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_TIME = _set(
    "time timestamp datetime date t day week month quarter year yr hour hr minute second sec ms "
    "period epoch doy tick frame step cycle zeit datum tag woche monat jahr temps jour semaine "
    "mois année tiempo fecha día dia semana mes año ano giorno anno dag jaar"
)
_MEASURE = _set(
    "age dose dosage concentration temperature temp pressure depth height length width distance "
    "size weight mass speed angle count amount quantity price rate level grade generation "
    "iteration wavelength frequency voltage load percent pct mm cm km mg kg ml"
)
_PERSON = _set(
    "customer client patient subject participant respondent person user member employee student "
    "passenger applicant player first last full sur given family contact"
)
_RECORD = _PERSON | _set(
    "row record case serial sample specimen observation obs instance entry item line order "
    "invoice account ticket transaction policy claim loan phone sr sl s"
)
_NUMBER = _set("no nr num number code key ref idx index n")
_COUNTER = _NUMBER | _set("i ix sno rowname rownames rownum rowid seq pk lfd")
_CLASS = _set("class label category type species")


def _words(name: object) -> list[str]:
    """Split "bodyMass (g)" and "body_mass_g" alike."""
    return re.findall(r"[^\W\d_]+", level_of(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))))


def _has(name: object, known: frozenset[str]) -> bool:
    return any(word in known or word.removesuffix("s") in known for word in _words(name))


def says_time(name: object) -> bool:
    return _has(name, _TIME)


def says_quantity(name: object) -> bool:
    """Also if it ends in a unit, as "drift (µV)" does."""
    return _has(name, _TIME | _MEASURE) or bool(re.search(r"\w ?[(\[].+[)\]]$", str(name)))


def says_id(name: object) -> bool:
    """As "id", "PassengerId" and "order_no" do, whatever the cells are."""
    words = _words(name)
    if {"id", "uuid", "guid"}.intersection(words[:1] + words[-1:]):
        return True
    text = "".join(words)
    return any(text.endswith(end) and text.removesuffix(end) in _RECORD for end in _NUMBER | {"id"})


def hints_at_id(name: object) -> bool:
    """As "key" and "batch_no" do, but also "NO" and "reynolds_number"."""
    return str(name).strip() == "#" or not _NUMBER.isdisjoint(_words(name)[-1:])


def suits_row_numbers(name: object) -> bool:
    """As "#", "index" and "sample" do, and what a column without a name is called."""
    return _COUNTER.union(_RECORD, ["column", "unnamed"]).issuperset(_words(name))


def says_person(name: object) -> bool:
    """As "name", "customer" and "home_address" do, and "product_name" does not."""
    words = _words(name)
    return "".join(words).removesuffix("name") in _PERSON | {""} or "address" in words


def says_birth(name: object) -> bool:
    return any(word in ("born", "dob") or "birth" in word for word in _words(name))


def says_class(name: object) -> bool:
    return _has(name, _CLASS)
