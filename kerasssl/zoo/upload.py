"""Put an entry on the Hugging Face Hub, in one commit."""

from collections.abc import Iterator
from contextlib import contextmanager

from kerasssl.errors import InputError
from kerasssl.zoo.download import hub_repository
from kerasssl.zoo.folder import Folder


def check_allowed(address: str, public: bool, replace: bool) -> None:
    """Refuse what would overwrite a repository, or show an entry to all, unless the user has asked for that."""
    from huggingface_hub import HfApi, errors, get_token  # the Hub's client is slow to import

    if not address.startswith("hf://") or "@" in address:
        raise InputError(
            "An entry is published to a folder or to hf://owner/name. Any web server can serve the folder."
        )
    repository, _ = hub_repository(address)
    if not get_token():
        raise InputError("Publishing on the Hugging Face Hub needs `hf auth login`, or a token in HF_TOKEN.")
    with _told(address):
        try:
            private = HfApi().model_info(repository).private
        except errors.RepositoryNotFoundError:
            return
    if not replace:
        raise InputError(f"{address} exists. Choose another name, or add --replace to commit over its files.")
    if public == bool(private):
        remedy = "Leave out --public, and change that on the Hub" if private else "Add --public to publish there"
        raise InputError(f"{address} is {'private' if private else 'public'}. {remedy}.")


def upload(entry: Folder, address: str, public: bool, replace: bool) -> None:
    from huggingface_hub import CommitOperationAdd, HfApi

    api, (repository, _) = HfApi(), hub_repository(address)
    with _told(address):
        api.create_repo(repository, private=not public, exist_ok=replace)
        files = [CommitOperationAdd(path.name, path) for path in sorted(entry.path.iterdir())]
        api.create_commit(repository, files, commit_message=f"Publish {entry.card.name}")


@contextmanager
def _told(address: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub's client lets through the errors of its HTTP and storage libraries
        reason = getattr(error, "server_message", None) or type(error).__name__
        raise InputError(f"Cannot publish to {address}: {reason}") from error
