"""An entry at an address. It reaches the cache only once all of it has arrived and matched its card."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

import requests

from kerasssl.atomic import writing
from kerasssl.data.cache_files import cache_folder, chosen_folder
from kerasssl.errors import InputError
from kerasssl.progress import Advance, progress, say
from kerasssl.zoo.card import MOST_CARD_BYTES, Card, parse_card
from kerasssl.zoo.folder import Folder, sha256
from kerasssl.zoo.places import CARD, without_secrets

LOOPBACK = ("localhost", "127.0.0.1", "::1")
TIMEOUTS = (10, 60)  # seconds to connect, and between two bytes
CHUNK = 2**16


class Unreachable(InputError):
    """The server gave no answer, or one that says nothing of the entry."""


class Remote:
    """`https://host/folder` or `hf://owner/name[@revision]`. A last `#sha256=HASH` pins the card, and so every file."""

    def __init__(self, address: str) -> None:
        place, _, fragment = address.partition("#")
        if not re.fullmatch(r"(sha256=[0-9a-fA-F]{64})?", fragment):
            raise InputError("An address may end in #sha256= and the 64 digits of its card's hash, and in no other #.")
        self.pin = fragment.removeprefix("sha256=").lower()
        self.name = without_secrets(place)
        self.on_hub = place.startswith("hf://")
        try:
            url = urlsplit(_hub_url(place) if self.on_hub else place)
        except ValueError as error:
            raise InputError(f"{self.name} is not an address: {error}") from None
        if not (url.scheme == "https" or self.on_hub or self.pin or url.hostname in LOOPBACK):
            raise InputError(f"{self.name} could be altered on its way. Use https://, or end it in #sha256=HASH.")
        self.url = url._replace(path=url.path.removesuffix(f"/{CARD}").rstrip("/"))
        self._pointer = f"zoo-{sha256(self.url.geturl().encode())}.latest"

    def card(self) -> Card:
        return parse_card(self.card_content(), self.name)

    def download(self) -> Folder:
        content = self.card_content()
        card, digest = parse_card(content, self.name), sha256(content)
        if not (folder := _cached(digest)):
            with progress(f"Downloading {card.name}, in bytes", card.bytes) as advance:
                files = {name: self._checked_file(card, name, advance) for name in card.files}
            folder = _store(digest, files | {CARD: content})
        if not self.pin and self.latest() != digest:
            with writing(cache_folder() / self._pointer) as scratch:
                scratch.write_bytes(bytes.fromhex(digest))
        return folder

    def card_content(self) -> bytes:
        """The server's, so that a new version is noticed. The cache answers for a pinned card, and offline."""
        if self.pin and (folder := _cached(self.pin)):
            return (folder.path / CARD).read_bytes()
        try:
            content = self._get(CARD, MOST_CARD_BYTES)
        except Unreachable:
            if self.pin or not (folder := _cached(self.latest())):
                raise
            say(f"{self.name} cannot be reached, so the copy in the cache is used.")
            return (folder.path / CARD).read_bytes()
        if self.pin and sha256(content) != self.pin:
            raise InputError(f"The card of {self.name} does not have the SHA-256 that the address states.")
        return content

    def latest(self) -> str:
        """The hash of the card that was last downloaded from the address, if any was."""
        return next((path.read_bytes()[:32].hex() for path in in_cache(self._pointer)), "")

    def _checked_file(self, card: Card, name: str, advance: Advance) -> bytes:
        stated = card.files[name]
        content = self._get(name, stated.bytes, advance)
        if (len(content), sha256(content)) != (stated.bytes, stated.sha256):
            raise InputError(f"{name} of {self.name} does not have the SHA-256 that its card states. Nothing was kept.")
        return content

    def _get(self, name: str, most: int, advance: Advance | None = None) -> bytes:
        """A file, of which little more than `most` bytes are read."""
        url, content = self.url._replace(path=f"{self.url.path}/{name}").geturl(), bytearray()
        headers, hooks = _hub_headers() if self.on_hub else {}, {"response": self._check_redirect}
        try:
            with requests.get(url, headers=headers, hooks=hooks, stream=True, timeout=TIMEOUTS) as response:
                self._check_status(name, response.status_code)
                for chunk in response.iter_content(CHUNK):
                    content += chunk
                    if advance:
                        advance(len(chunk))
                    if len(content) > most:
                        break
        except InputError:
            raise
        except (requests.RequestException, ValueError) as error:  # the second for a redirect to no address
            reason = type(error).__name__
            raise Unreachable(f"Cannot download {name} of {self.name} ({reason}). Nothing was kept.") from error
        return bytes(content)

    def _check_status(self, name: str, status: int) -> None:
        if status == 429 or status >= 500:
            raise Unreachable(f"Cannot download {name} of {self.name} (HTTP {status}). Try again later.")
        if status != 200:
            hint = " A private entry needs `hf auth login`." if self.on_hub else ""
            raise InputError(f"There is no {name} at {self.name} (HTTP {status}).{hint}")

    def _check_redirect(self, response: requests.Response, **_: object) -> None:
        if response.is_redirect:
            response.close()  # or its body would be read, however long
            if self.url.scheme == "https" and urlsplit(response.headers["location"]).scheme not in ("https", ""):
                raise InputError(f"{self.name} redirects to an address that is not https://.")


def in_cache(pattern: str) -> list[Path]:
    """What the cache holds under such a name, also if it is read-only and new files go elsewhere."""
    return [path for folder in (cache_folder(), chosen_folder()) for path in folder.glob(pattern)]


def is_on_hub(address: str) -> bool:
    """Whether an `hf://` address has a card, or had when it was last downloaded."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # ours, and the client's for a wrong name
        if (remote := Remote(address)).pin or remote.latest():
            return True
        repository, revision = hub_repository(address)
        is_pretrained = isinstance(try_to_load_from_cache(repository, "config.json", revision=revision), str)
        return not is_pretrained and bool(remote.card_content())
    return False


def hub_repository(address: str) -> tuple[str, str]:
    """The repository and the revision of an `hf://` address."""
    if not (found := re.fullmatch(r"hf://(\w[\w.-]*/\w[\w.-]*)(?:@(.+?))?/?", address)):
        raise InputError(f"{address} is not of the form hf://owner/name or hf://owner/name@revision.")
    return found[1], found[2] or "main"


def _hub_url(address: str) -> str:
    from huggingface_hub import constants  # the Hub's client is slow to import

    repository, revision = hub_repository(address)
    return f"{constants.ENDPOINT}/{repository}/resolve/{quote(revision, safe='')}"


def _hub_headers() -> dict[str, str]:
    """With the user's token, which `requests` does not pass on to another host."""
    from huggingface_hub import constants, utils

    if constants.HF_HUB_OFFLINE:
        raise Unreachable("Nothing is downloaded from the Hugging Face Hub while HF_HUB_OFFLINE is set.")
    return utils.build_hf_headers(library_name="kerasssl")


def _cached(digest: str) -> Folder | None:
    """The entry whose card has this hash, if the cache holds it undamaged."""
    for path in in_cache(f"zoo-{digest}"):
        with suppress(InputError, OSError):
            if (folder := Folder.at(path)).digest == digest:
                return folder.checked()
    return None


def _store(digest: str, files: dict[str, bytes]) -> Folder:
    """Each file appears whole, so processes that download the same entry do not disturb each other."""
    path = cache_folder() / f"zoo-{digest}"
    for name, content in files.items():
        with writing(path / name) as scratch:
            scratch.write_bytes(content)
    return Folder.at(path)
