"""Turn the header of a format 1 model file into that of format 2. The tensors stay as they are."""

from typing import Any

_SHARED = ["name", "kind", "n_missing", "n_distinct", "looks_like_identifier"]
_OWN = {"number": ["scaling"], "boolean": ["scaling"], "date": ["scaling", "cycles", "zoned"]}
_KEYS = {
    "record": "info",
    "sharpness": "shrinkage",
    "power": "factor",
    "n_units": "n_effective",
    "wave_rate": "periodic_rate",
    "wave_decay": "periodic_decay",
}


def upgrade(header: Any) -> Any:
    encoding, schema = _upgrade_columns(header["model"].pop("encoding"), header["schema"])
    model, parameters = _renamed(header["model"]), _renamed(header["settings"])
    target, intervals = model["target"], model["intervals"]
    target |= {"loss": _upgrade_ensemble(model["ensemble"]), "floor": model["floor"]}
    if intervals:
        intervals["floor"] = 0.0 if target["never_negative"] else None
        if noise := intervals["noise"]:
            noise["root"]["loss"] = _upgrade_ensemble(noise["ensemble"])
    weight = header["class_weight"]
    parameters["random_state"] = header["random_state"]
    if target["classes"]:
        parameters["class_weight"] = {"type": "dict", "items": weight} if type(weight) is list else weight
    del parameters["type"]
    return {"model": model | {"encoding": encoding}, "parameters": parameters, "schema": schema}


def _upgrade_ensemble(ensemble: Any) -> Any:
    """In place. Returns its loss."""
    shape, n_classes = ensemble["shape"], ensemble["shape"]["n_classes"]
    shape["loss"] = {"name": "log_loss", "n_classes": n_classes} if n_classes else {"name": "squared_error"}
    return shape["loss"]


def _renamed(entry: Any) -> Any:
    """Format 1 named each record's class under "is". Only parameters still say their type."""
    if type(entry) is list:
        return list(map(_renamed, entry))
    if type(entry) is not dict:
        return entry
    renamed = {_KEYS.get(key, key): _renamed(value) for key, value in entry.items() if key != "is"}
    return renamed | {"type": str(entry["is"]).removeprefix("Tuned")} if "is" in entry else renamed


def _upgrade_columns(encoding: Any, schema: Any) -> tuple[Any, Any]:
    encoding = {"named": encoding["named"], "columns": [_column(column) for column in encoding["columns"]]}
    if schema is not None:
        fields, target = [_field(field) for field in schema["fields"]], schema["target"]
        schema = {"fields": fields, "target": target and _field(target), "separator": schema["separator"]}
    return encoding, schema


def _column(old: Any) -> dict[str, Any]:
    new = {key: old[key] for key in _SHARED + _OWN.get(old["kind"], [])}
    # These models gave another spelling of a level no code, and their predictions must stay.
    return new | {"levels": old["levels"], "exact": True} if old["kind"] == "category" else new


def _field(old: Any) -> dict[str, Any]:
    spelling = {key: old[key] for key in ("unit", "decimal", "marks", "date_format")}
    own = {"levels": old["levels"]} if old["kind"] == "category" else {"spelling": spelling}
    return {"name": old["name"], "kind": old["kind"], **own}
