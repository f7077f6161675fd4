"""The options that say how to read label files, for every command that reads some."""

import argparse

from earmark.formats.label_options import LabelOptions, parse_columns

_ARGUMENTS = {
    "label-format": ("NAME", "the label files' format, such as raven or elan (default: told from each file)"),
    "columns": (
        "ROLE=COLUMN,...",
        "a table's columns by title or number, as in onset=Begin,offset=End,label=3",
    ),
    "label-column": ("NAME", "the column or tier that holds the class, where several could"),
    "encoding": (
        "NAME",
        "the label files' encoding, such as cp1250 (default: UTF-8, UTF-16 or Windows-1252)",
    ),
}


def add_label_arguments(parser: argparse.ArgumentParser, prefix: str = "") -> None:
    """Add the four options. With a prefix such as `reference-`, they bind those files alone."""
    for name, (metavar, text) in _ARGUMENTS.items():
        one_side = f"as --{name}, for the {prefix.rstrip('-')} alone"
        parser.add_argument(f"--{prefix}{name}", metavar=metavar, help=one_side if prefix else text)


def label_options(args: argparse.Namespace, prefix: str = "") -> LabelOptions:
    """The options as given. One with the prefix wins over the same one without."""

    def given(name: str) -> str | None:
        values = [getattr(args, option.replace("-", "_"), None) for option in (prefix + name, name)]
        return next((value for value in values if value is not None), None)

    columns = given("columns")
    return LabelOptions(
        label_format=given("label-format"),
        columns=None if columns is None else parse_columns(columns),
        label_column=given("label-column"),
        encoding=given("encoding"),
        prefix=prefix,
    )


def old_and_new(text: str) -> tuple[str, str]:
    """One value of `--rename`."""
    old, _, new = text.partition("=")
    if not old or not new:
        raise argparse.ArgumentTypeError(f"write {text!r} as OLD=NEW")
    return old, new
