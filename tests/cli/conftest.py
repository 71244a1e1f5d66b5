"""The command, run in this process in an empty folder."""

import csv
import gc
import io
import json
import shlex
from typing import NamedTuple

import pytest

import outlive as ol
from outlive.cli.app import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.code == 0, self.err
        return (
            json.loads(self.out) if self.out.startswith("[") else list(csv.DictReader(io.StringIO(self.out)))
        )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("bc", "colon", "ovarian"):
        ol.dataset(name).to_csv(f"{name}.csv", index=False)
    return tmp_path


@pytest.fixture
def outlive(folder, capsys):
    def run(line, *words):
        with pytest.raises(SystemExit) as stop:
            main([*shlex.split(line), *map(str, words)])
        gc.unfreeze()
        return Result(stop.value.code, *capsys.readouterr())

    return run
