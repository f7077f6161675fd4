"""Reading W&B's offline runs."""

from wandb.proto.wandb_internal_pb2 import Record


def wandb_records(folder, session=None):
    """An offline run's records, by type. The file is a LevelDB log after a 7-byte header."""
    files = sorted(folder.glob("wandb/offline-run-*/*.wandb"))
    (file,) = files if session is None else [files[session]]
    data, at, pending, records = file.read_bytes(), 7, b"", {}
    while at + 7 <= len(data):
        length, last = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6] in (1, 4)
        pending, at = pending + data[at + 7 : at + 7 + length], at + 7 + length
        at += -at % 32768 if -at % 32768 < 7 else 0
        if last:
            record, pending = Record.FromString(pending), b""
            kind = record.WhichOneof("record_type")
            records.setdefault(kind, []).append(getattr(record, kind))
    return records
