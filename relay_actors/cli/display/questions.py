"""What a question wants for an answer."""

from relay_actors import Question

from .wording import payload


def wanted(question: Question) -> str:
    match question.schema:
        case {"enum": choices}:
            return " or ".join(each if isinstance(each, str) else payload(each) for each in choices)
        case {"type": "boolean"}:
            return "yes or no"
        case {"type": "string", **rest} if all(str(key).startswith("x-") for key in rest):
            return "text"
    return f"JSON that fits {payload(question.schema, None)}"
