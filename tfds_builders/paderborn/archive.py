"""Takes files out of RAR archives."""

from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath

from tfds_builders.errors import DatasetError

MAX_MEMBER_BYTES = 2**28  # a recording takes about 9 MB


def require_unrar(homepage: str) -> None:
    if not find_spec("unrar"):
        raise DatasetError(
            "Paderborn's RAR archives need the package unrar2-cffi, which has no wheel for Linux on Arm; "
            f"install it from source, or unpack the archives from {homepage} and give them as the source"
        )


def unpack(archive: Path, names: Collection[str], folder: Path) -> None:
    """Writes the members with these base names straight into `folder`, whatever path they claim.

    One pass serves them all; `RarFile.read` would unpack a solid archive from its start for each.
    """
    from unrar.cffi.unrarlib import BadRarFile, RarArchive

    try:
        with RarArchive.open_for_processing(archive) as rar:
            for member in rar.iterate_headers():
                name = PureWindowsPath(member.FileNameW).name  # splits at either kind of slash
                if member.UnpSizeHigh or member.UnpSize > MAX_MEMBER_BYTES:
                    raise DatasetError(
                        f"{archive} holds a file of over {MAX_MEMBER_BYTES >> 20} MB; get the original"
                    )
                if name in names:
                    # An error in the callback would be lost, so the writing comes after.
                    chunks: list[bytes] = []
                    member.test(chunks.append)
                    (folder / name).write_bytes(b"".join(chunks))
                else:
                    member.skip()
    except BadRarFile as error:
        raise DatasetError(f"{archive} is damaged or not a RAR archive; get a fresh copy") from error
