"""The site file of a running service: its hand edits, its versions, and saves into it."""

import hashlib
import json
import shutil
import threading
from contextlib import nullcontext, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Self

from radiofix.errors import InputError, log, quietly
from radiofix.io.files import read_bytes
from radiofix.io.output import whole_file
from radiofix.io.sites.site_file import read_site, site_from_toml, site_text, validated_site
from radiofix.service.engine import Engine
from radiofix.service.site_editing.merge import Fields, Merge, Side, editable, without_origins
from radiofix.service.site_editing.toml_text import edited
from radiofix.site.schema import Site

_LOOK_EVERY_S = 0.3
_VERSIONS_KEPT, _CONFLICTS_NAMED = 100, 5
_GET_AGAIN = "GET the site again, change that, and PUT it with its version."


class Conflict(Exception):
    """A save that would lose an edit. With `version`, choosing a side to keep settles it."""

    def __init__(self, message: str, version: str | None = None) -> None:
        super().__init__(message)
        self.version = version


class _Overtaken(Exception):
    """The file changed while a save was being prepared."""


class ServedSite:
    def __init__(self, engine: Engine, path: Path | None) -> None:
        self.problem: str | None = None  # why the file is not in force
        self._engine, self.path = engine, path
        self._versions: dict[str, Fields] = {}
        self._changing, self._stopping = threading.Lock(), threading.Event()
        self._publish(engine.site)
        # All that a save without a version may replace: what the service began with, and what
        # such saves have made of it.
        self._unversioned = editable(engine.site)

    def __enter__(self) -> Self:
        """Put hand edits in force from now on."""
        if self.path and self.path.is_file():  # A pipe cannot be read again.
            threading.Thread(target=self._watch, args=(self.path,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changing:  # Let a change end before the engine does.
            self._stopping.set()

    def base(self, version: str) -> Fields:
        if (fields := self._versions.get(version)) is None:
            raise Conflict(f"The site has changed since that version. {_GET_AGAIN}")
        return fields

    def save(self, draft: Fields, base: Fields | None, keep: dict[str, Side]) -> Fields:
        """Merge a draft into the file. `keep` settles the conflicts with a version of the file."""
        with self._changing:
            while True:
                with suppress(_Overtaken):
                    self._save(draft, base, keep)
                    return self.shown

    def _save(self, draft: Fields, base: Fields | None, keep: dict[str, Side]) -> None:
        assert self.path
        try:
            content = read_bytes(self.path)
            text = site_text(content)
            self._adopt(filed := site_from_toml(text, str(self.path)))
        except InputError as error:
            raise Conflict(f"{error} Nothing was saved. Mend the file, and save again.") from None
        file, version = editable(filed), self.shown["version"]
        merge = Merge(base or self._unversioned, draft, file, keep.get(version, "draft"))
        if base is None and (
            merge.conflicts or without_origins(merge.fields) != without_origins(draft)
        ):
            raise Conflict(f"This save has no version, and would undo other edits. {_GET_AGAIN}")
        if merge.conflicts and version not in keep:
            named = "; ".join([*dict.fromkeys(merge.conflicts)][:_CONFLICTS_NAMED])
            raise Conflict(f"Nothing was saved. Changed both here and elsewhere: {named}.", version)
        try:
            validated_site(without_origins(merge.fields), "With the edits made elsewhere")
        except InputError as error:
            raise Conflict(f"Nothing was saved. {error}") from None
        if without_origins(merge.fields) == file:
            return
        text = edited(text, file, merge.fields)
        site = site_from_toml(text, "The site")  # What is in force is what a restart would read.
        self._engine.change_site(site, partial(_replace, self.path, content, text.encode()))
        self._publish(site)
        if base is None:
            own = Merge(file, editable(site), self._unversioned)
            self._unversioned = without_origins(own.fields)

    def _watch(self, path: Path) -> None:
        seen, read = _stamp(path), None
        while not self._stopping.wait(_LOOK_EVERY_S):
            before, seen = seen, _stamp(path)
            # An editor empties a file before it fills it, so wait until it is at rest.
            if seen == before != read:
                with self._changing:
                    if not self._stopping.is_set():
                        self._reread(path, seen, is_first=read is None)
                read = seen

    def _reread(self, path: Path, stamp: tuple[int, ...], *, is_first: bool) -> None:
        try:
            with quietly() if is_first else nullcontext():  # Its warnings were given at the start.
                site = read_site(path)
            if _stamp(path) == stamp:
                self._adopt(site)
        except Exception as error:  # No edit may end the watching.
            cause = error if isinstance(error, InputError) else f"Cannot track on it: {error!r}."
            self.problem = f"{cause} The site stays as it was until {path.name} is mended."
            log.warning(self.problem)

    def _adopt(self, site: Site) -> None:
        if site != self._engine.site:
            if site == Site():  # Taking it would forget all that was learned of the anchors.
                raise InputError(f"{self.path} is empty. To start afresh, restart the service.")
            self._engine.change_site(site)
            self._publish(site)
            log.info(f"{self.path} has changed, and is now in force.")
        self.problem = None

    def _publish(self, site: Site) -> None:
        """A version depends on the content alone, so that it outlasts a restart."""
        fields = editable(site)
        version = hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:16]
        earlier = [each for each in self._versions.items() if each[0] != version]
        self._versions = dict([*earlier, (version, fields)][-_VERSIONS_KEPT:])
        self.shown = fields | {"version": version}  # replaced whole, so that readers need no lock


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        stat = path.stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _replace(path: Path, old: bytes, new: bytes) -> None:
    _back_up(path, old)
    with whole_file(path) as file:
        file.write(new)
        if read_bytes(path) != old:
            raise _Overtaken


def _back_up(path: Path, content: bytes) -> None:
    for number in count(1):
        backup = path.with_name(f"{path.name}.{number}.bak")
        try:
            with backup.open("xb") as file:
                shutil.copymode(path, backup)  # Before writing: devices may hold secrets.
                file.write(content)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"Cannot write {backup}: {error.strerror}.") from None
        return
