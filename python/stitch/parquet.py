"""Prints the named columns of a Parquet file, where it has them, as one JSON line a row."""

import json
import sys


def plain(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter not in " -_")


def main() -> None:
    path, *wanted = sys.argv[1:]
    try:
        from pyarrow import parquet

        file = parquet.ParquetFile(path)
        names = [name for name in file.schema_arrow.names if plain(name) in map(plain, wanted)]
        for batch in file.iter_batches(columns=names):
            for row in batch.to_pylist():
                print(json.dumps(row, default=str))
    except Exception as error:
        print(json.dumps(str(error)))


if __name__ == "__main__":
    main()
