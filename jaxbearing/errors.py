"""The errors that a user can cause. Each message is one line that names the cause and the remedy."""

import unicodedata


class JaxbearingError(ValueError):
    """The root of every error that jaxbearing raises on purpose."""

    def __str__(self) -> str:
        return printable(super().__str__())  # a message may quote a user's names


class ArgumentError(JaxbearingError):
    """An argument or option is outside its valid range."""


class DataError(JaxbearingError):
    """A file, dataset or saved model is missing, damaged or unfit for the job."""


class TrainingError(JaxbearingError):
    """Training could not go on."""


def require(valid: bool, name: str, value: object, expected: str) -> None:
    if not valid:
        raise ArgumentError(f"{name} must be {expected}, got {shown(value)}")


def shown(value: object) -> str:
    """A value for an error message: short, and on one line."""
    text = " ".join(repr(value).split())
    return text if len(text) <= 100 else f"a {type(value).__name__} that begins {text[:40]}..."


def printable(text: str) -> str:
    """Spell out line breaks and control codes, so that a user's text cannot steer the terminal."""
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )
