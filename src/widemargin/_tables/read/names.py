"""What a column's name says about its cells, where the cells alone cannot tell."""

import re
from functools import lru_cache

from widemargin._tables.read.cells import level_of


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_TIME = _set(
    "time timestamp datetime date t day week month quarter year yr hour hr minute second sec ms "
    "period epoch doy tick frame step cycle zeit datum woche monat jahr temps jour semaine "
    "mois année tiempo fecha día dia semana mes año ano giorno anno dag jaar"
)
_PRICE = _set("price fee fare cost")
_MEASURE = _PRICE | _set(
    "age dose dosage concentration temperature temp pressure depth height length width distance "
    "size weight mass speed angle count amount quantity rate level grade generation "
    "iteration wavelength frequency voltage load percent pct mm cm km mg kg ml area salary income"
)
_PERSON = _set(
    "customer client patient subject participant respondent person user member employee student "
    "passenger applicant player first last full sur given family contact author owner host doctor "
    "teacher manager driver"
)
_RECORD = _PERSON | _set(
    "row record case serial sample specimen observation obs instance entry item line order "
    "invoice account ticket transaction policy claim loan phone sr sl s"
)
_NUMBER = _set("no nr num number code key ref idx index n numero número accession")
_IDS = frozenset(record + end for record in _RECORD for end in _NUMBER | {"id"})
_COUNTER = _NUMBER | _set("i ix sno rowname rownames rownum rowid seq pk lfd rec pid uid 序号 编号")
_NAME = _set("name nom nombre nome naam vorname nachname 姓名 氏名")
_CLASS = _set("class label category type species")


@lru_cache(typed=True)
def _words(name: object) -> list[str]:
    """Split "bodyMass (g)" and "body_mass_g" alike."""
    return re.findall(r"[^\W\d_]+", level_of(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))))


def _has(name: object, known: frozenset[str]) -> bool:
    return any(word in known or word.removesuffix("s") in known for word in _words(name))


def unit_in(name: str) -> str:
    """Return the "mm" of "length_mm" or "length (mm)", or whatever else stands there."""
    found = re.search(r"\w[ _(\[]+([^\s_()\[\]]+)[)\]]?$", name)
    return found[1] if found else ""


def says_date(name: object) -> bool:
    """As "date" and "sale_date" do, and "sales_to_date" does not."""
    words = _words(name)
    return _has(name, _set("date datum fecha")) and not _set("to since from by").intersection(words)


def says_time(name: object) -> bool:
    return _has(name, _TIME)


def says_when(name: object) -> bool:
    """As "sale_year" and "elapsed_days" do. "years_employed" and "age_month" say how long."""
    words = _words(name)
    if "per" in words or _has(name, _MEASURE):
        return False
    is_running = len(words) == 1 or not {"elapsed", "since"}.isdisjoint(words)
    return says_time(name) if is_running else not _TIME.isdisjoint(words)


def says_price(name: object) -> bool:
    return _has(name, _PRICE)


def says_quantity(name: object) -> bool:
    """Also if it ends in a unit, as "drift (µV)" does."""
    return _has(name, _TIME | _MEASURE) or bool(re.search(r"\w ?[(\[].+[)\]]$", str(name)))


def says_id(name: object) -> bool:
    """As "id", "PassengerId" and "order_no" do, whatever the cells are."""
    words = _words(name)
    return "".join(words) in _IDS or not {"id", "uuid", "guid"}.isdisjoint(words[:1] + words[-1:])


def hints_at_id(name: object) -> bool:
    """As "key" and "batch_no" do, but also "NO" and "reynolds_number". "uv_index" does not."""
    words = _words(name)
    endings = _NUMBER - {"n"} if len(words) == 1 else _NUMBER - {"n", "index"}
    return str(name).strip() == "#" or not endings.isdisjoint(words[-1:])


def suits_row_numbers(name: object) -> bool:
    """As "#", "index" and "sample" do, and what a column without a name is called."""
    is_size = str(name).lower() == "n"
    return not is_size and _COUNTER.union(_RECORD, ["column", "unnamed"]).issuperset(_words(name))


def says_record(name: object) -> bool:
    """As "subject" and "sample" do."""
    return bool(words := _words(name)) and _RECORD.issuperset(words)


def says_person(name: object) -> bool:
    """As "name", "customer" and "home_address" do, and "product_name" does not."""
    words = _words(name)
    stems = {word.removesuffix("name") or word for word in words}
    return stems <= _PERSON | _NAME or "address" in words


def says_birth(name: object) -> bool:
    return any(word in ("born", "dob") or "birth" in word for word in _words(name))


def says_class(name: object) -> bool:
    return _has(name, _CLASS)
