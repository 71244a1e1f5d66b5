"""Drives real LibreOffice as a user would: open a workbook, type into cells, and read or save the result."""

import subprocess
from itertools import dropwhile, takewhile
from xml.sax.saxutils import escape

import ironcalc
import openpyxl
import pandas as pd
from openpyxl.utils import coordinate_to_tuple
from support import program

_HELPERS = """
Dim book
Function Setting(name, value)
  Dim made As New com.sun.star.beans.PropertyValue
  made.Name = name : made.Value = value : Setting = made
End Function
Function Named(name)
  Named = book.NamedRanges.getByName(name).ReferredCells.getCellByPosition(0, 0)
End Function
"""


def read(path):
    """Each sheet's rows of values, as cached in the file."""
    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    sheets = {sheet.title: list(sheet.values) for sheet in book}
    book.close()
    return sheets


def text_of(rows):
    return " ".join(value for row in rows for value in row if isinstance(value, str))


def _table(rows, corner):
    """The rows under the heading that starts with `corner`, up to the first gap."""
    below = dropwhile(lambda row: row[0] != corner, rows)
    headings, *body = takewhile(lambda row: row[0] is not None, below)
    return pd.DataFrame(body, columns=headings)


def arm_table(sheets, number):
    """An arm's cycles, up to the horizon."""
    table = _table(next(rows for name, rows in sheets.items() if name.split()[0] == str(number)), "Cycle")
    return table[~table.iloc[:, 1].duplicated()]


def results(sheets):
    """The live results."""
    return _table(sheets["Results"], "Arm")


def models_in_use(sheets):
    return _table(sheets["Results"], "Model of")["Model"].tolist()


def errors(sheets):
    return [x for rows in sheets.values() for row in rows for x in row if str(x).startswith("#")]


class SecondEngine:
    """A workbook in IronCalc, whose cells are reached by name."""

    def __init__(self, path):
        self.model = ironcalc.load_from_xlsx(str(path), "en", "UTC", "en")
        book = openpyxl.load_workbook(path, read_only=True)
        self.cells = {
            name: (book.sheetnames.index(sheet), *coordinate_to_tuple(address.replace("$", "")))
            for name, each in book.defined_names.items()
            if each.type == "RANGE"
            for sheet, address in each.destinations
            if ":" not in address
        }
        book.close()

    def type(self, **cells):
        for name, value in cells.items():
            update = (
                self.model.update_cell_with_text
                if isinstance(value, str)
                else self.model.update_cell_with_number
            )
            update(*self.cells[name], value)
        self.model.evaluate()

    def __getitem__(self, name):
        return self.model.get_cell_value(*self.cells[name])


def _text(value):
    return '"' + str(value).replace('"', '""') + '"'


class Session:
    """Collects steps, and takes them all in one launch with a private profile."""

    def __init__(self, folder):
        self.folder, self.steps = folder, []

    def open(self, path):
        """Open a workbook, and recalculate every cell."""
        hidden = 'Array(Setting("Hidden", True))'
        self.steps.append(
            f'book = StarDesktop.loadComponentFromURL({_text(path.as_uri())}, "_blank", 0, {hidden})'
        )
        self.steps.append("book.calculateAll()")

    def type(self, **cells):
        """Enter values into named cells."""
        for name, value in cells.items():
            entry = f"String = {_text(value)}" if isinstance(value, str) else f"Value = Val({_text(value)})"
            self.steps.append(f"Named({_text(name)}).{entry}")

    def note(self, *names):
        """Add a row of some named cells' numbers to the result of `run`."""
        self.steps.append("Print #1, " + ' & " " & '.join(f"Str(Named({_text(n)}).Value)" for n in names))

    def save(self, name):
        """Save a copy as it stands, and return its path."""
        path = self.folder / f"{name}.saved.xlsx"
        self.steps.append(
            f'book.storeToURL({_text(path.as_uri())}, Array(Setting("FilterName", "Calc MS Excel 2007 XML")))'
        )
        return path

    def run(self):
        """Take the steps, and return the noted rows."""
        soffice, profile, noted = program("soffice"), self.folder / "profile", self.folder / "noted.txt"
        command = [soffice, f"-env:UserInstallation={profile.as_uri()}", "--headless"]
        subprocess.run([*command, "--terminate_after_init"], check=True, capture_output=True, timeout=120)
        main = ["On Error GoTo Failed", f"Open {_text(noted.as_uri())} For Output As #1", *self.steps]
        main += [
            "Failed:",
            'If Err <> 0 Then Print #1, "Step " & Erl & ": " & Error$',
            "Close #1",
            "StarDesktop.terminate()",
        ]
        source = escape("\n".join([_HELPERS, "Sub Main", *main, "End Sub"]))
        (profile / "user/basic/Standard/Module1.xba").write_text(
            '<?xml version="1.0" encoding="UTF-8"?>'
            '<script:module xmlns:script="http://openoffice.org/2000/script" '
            f'script:name="Module1" script:language="StarBasic">{source}</script:module>',
            encoding="utf-8",
        )
        subprocess.run(
            [*command, "macro:///Standard.Module1.Main"], check=True, capture_output=True, timeout=300
        )
        return [[float(word) for word in line.split()] for line in noted.read_text().splitlines()]
