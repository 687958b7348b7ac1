"""Turn the header of a format 2 model file into that of format 3. The tensors stay as they are."""

from typing import Any


def upgrade(header: Any) -> Any:
    """In place."""
    model, parameters, schema = header["model"], header["parameters"], header["schema"]
    for column in [*model["encoding"]["columns"], *(schema["fields"] if schema else ())]:
        if column["kind"] in ("category", "text"):
            column["as_in_format_2"] = True
    if schema and (exposure := schema.pop("exposure", None)):  # only the command line knew of it
        column = {"kind": "exposure", "name": exposure["name"], "spelling": exposure["spelling"]}
        model["encoding"]["columns"].append(column)
        schema["fields"].append(column)
        parameters["exposure"] = column["name"]
    if (threshold := model.get("threshold")) and threshold["positive"] == 0:  # from `--positive`
        model["target"]["positive"] = 0
        parameters |= {
            "pos_label": model["target"]["classes"]["values"][0],
            "threshold": threshold["probability"],
        }
    return header
