"""The errors that a user can cause. Each message is one line that names the cause and the remedy."""


class JaxbearingError(ValueError):
    """The root of every error that jaxbearing raises on purpose."""


class ArgumentError(JaxbearingError):
    """An argument or option is outside its valid range."""


class DataError(JaxbearingError):
    """A file, dataset or saved model is missing, damaged or unfit for the job."""


class TrainingError(JaxbearingError):
    """Training could not go on."""
