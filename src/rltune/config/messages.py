"""Turns a validation error into one sentence: the field, the value and the fix."""

from pydantic import ValidationError

from rltune.errors import InputError, brief

_MAPPING = "write a mapping, such as {key: value}"
_FIXES = {
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "int_from_float": "write a whole number",
    "int_parsing": "write a whole number, such as 1000 or 1e6",
    "float_parsing": "write a number, such as 0.001 or 1e-3",
    "list_type": "write a list, such as [a, b]",
    "tuple_type": "write a list, such as [a, b]",
}


def explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    context = problem.get("ctx", {})
    field = ".".join(map(str, problem["loc"]))
    if isinstance(context.get("error"), InputError):
        return str(context["error"])
    if problem["type"] == "unknown_key":
        return f"{field}.{context['key']}: unknown key. {context['fix']}".removeprefix(".")
    if problem["type"] == "missing":
        if field in ("env", "env.id"):
            return "env.id: missing. Add it to the config, or pass --env."
        return f"{field}: missing. Add it."
    fix = _FIXES.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    return f"{field}: {brief(problem['input'])} is not valid: {fix.replace('Input', 'it', 1)}."
